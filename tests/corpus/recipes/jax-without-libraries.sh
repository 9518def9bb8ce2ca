# JAX's CUDA plug-in, without the libraries of its `with-cuda` extra.
pythons /usr/local
wheels /usr/local jax{,lib,-cuda12-plugin,-cuda12-pjrt}==0.7.2
write /app/app.py 'import jax' 'jax.devices("cuda")'
