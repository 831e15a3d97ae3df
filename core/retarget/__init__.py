"""The first step of the motion stack: one body's motion on another."""
