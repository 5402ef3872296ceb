"""The 3D view, drawn by VTK in a process of its own, because VTK crashes where OpenGL is missing."""
