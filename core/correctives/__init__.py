"""Fit corrective shapes that make linear skinning look like a better deformation."""
