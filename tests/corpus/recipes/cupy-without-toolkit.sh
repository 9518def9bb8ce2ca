# CuPy compiles every kernel with NVRTC, and the image has none.
pythons /usr/local
wheels /usr/local cupy-cuda12x==13.6.0
write /app/app.py 'import cupy' 'cupy.ones(1)'
