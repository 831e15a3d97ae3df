// Reads exported files as a game does. It takes a list of jobs as JSON on standard input, and
// prints a list of answers. The first argument is the folder that holds node_modules.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";

const modules = path.resolve(process.argv[2], "node_modules");
const library = (file) => import(pathToFileURL(path.join(modules, file)));
const THREE = await library("three/build/three.module.js");
const { FBXLoader } = await library("three/examples/jsm/loaders/FBXLoader.js");
const { GLTFLoader } = await library("three/examples/jsm/loaders/GLTFLoader.js");
const VRM = await library("@pixiv/three-vrm/lib/three-vrm.module.js");
const VRMA = await library("@pixiv/three-vrm-animation/lib/three-vrm-animation.module.js");
const validator = createRequire(modules + path.sep)("gltf-validator");

// There is no browser to decode pictures.
globalThis.self = globalThis.window = globalThis;
globalThis.ProgressEvent ??= class {};
THREE.TextureLoader.prototype.load = (_url, loaded) => {
  const blank = new THREE.Texture();
  queueMicrotask(() => loaded?.(blank));
  return blank;
};
const complaints = [];
console.warn = console.error = (...words) => complaints.push(words.join(" "));

async function open(file, vrm) {
  const bytes = Uint8Array.from(fs.readFileSync(file)).buffer;
  if (file.toLowerCase().endsWith(".fbx")) {
    const scene = new FBXLoader().parse(bytes, "");
    return { scene, animations: scene.animations };
  }
  const loader = new GLTFLoader();
  if (vrm) {
    loader.register((parser) => new VRM.VRMLoaderPlugin(parser));
    loader.register((parser) => new VRMA.VRMAnimationLoaderPlugin(parser));
  }
  return loader.parseAsync(bytes, "");
}

function snapshot(scene, avatar) {
  const joints = {}, morphs = {}, box = new THREE.Box3(), point = new THREE.Vector3();
  scene.updateMatrixWorld(true);
  scene.traverse((node) => {
    if (node !== scene) joints[node.userData.name ?? node.userData.originalName ?? node.name] ??= node.getWorldPosition(point).toArray();
    for (const [name, number] of Object.entries(node.morphTargetDictionary ?? {}))
      morphs[name] = node.morphTargetInfluences[number];
    for (let n = 0; node.isMesh && n < node.geometry.attributes.position.count; n++)
      box.expandByPoint(node.getVertexPosition(n, point).applyMatrix4(node.matrixWorld));
  });
  const human = Object.entries(avatar?.humanoid.rawHumanBones ?? {}).map(([name, { node }]) => [
    name,
    node.getWorldPosition(point).toArray(),
  ]);
  return { joints, morphs, human: Object.fromEntries(human), box: [box.min.toArray(), box.max.toArray()] };
}

// Plays a clip of one file on the character in another.
async function play({ character, clip, number = 0, times, vrm = false }) {
  const source = await open(clip, vrm);
  const { scene, userData } = character === clip ? source : await open(character, vrm);
  const avatar = userData?.vrm, given = source.userData?.vrmAnimations?.[number];
  const chosen = given ? VRMA.createVRMAnimationClip(given, avatar) : source.animations[number];
  const rest = snapshot(scene, avatar), mixer = new THREE.AnimationMixer(scene);
  complaints.length = 0;
  const action = mixer.clipAction(chosen).setLoop(THREE.LoopOnce).play();
  action.clampWhenFinished = true;
  const frames = times.map((time) => {
    mixer.setTime(time);
    if (given) avatar.update(0);
    return snapshot(scene, avatar);
  });
  const names = source.animations.map((each) => each.name);
  return { rest, frames, names, seconds: chosen.duration, extras: chosen.userData, complaints: [...complaints] };
}

async function validate({ file }) {
  const { issues } = await validator.validateBytes(new Uint8Array(fs.readFileSync(file)), { maxIssues: 0 });
  return issues.messages.filter((each) => each.severity === 0).map((each) => `${each.code} ${each.pointer}`);
}

const answers = [];
for (const job of JSON.parse(fs.readFileSync(0, "utf-8"))) answers.push(await (job.file ? validate : play)(job));
process.stdout.write(JSON.stringify(answers));
