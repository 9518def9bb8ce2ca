# A venv that sees the system's packages. The program imports the system's CUDA 12 build, and not the venv's engine.
pythons /usr/local /app/.venv
wheels /usr/local "$FOR_CUDA_12"
wheels /app/.venv ctranslate2==4.7.1
write /app/.venv/pyvenv.cfg 'home = /usr/local/bin' 'include-system-site-packages = true'
write /app/train.py 'import xgboost'
