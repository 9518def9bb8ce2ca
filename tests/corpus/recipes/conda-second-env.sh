# Conda's base has the CUDA 13 build. A profile, a script and a Jupyter kernel each lead to "app", with the CUDA 12 build.
app=/opt/conda/envs/app
pythons /opt/conda "$app"
wheels /opt/conda "$FOR_CUDA_13"
wheels "$app" "$FOR_CUDA_12"
write /app/train.py 'import xgboost'
write /app/wait.py 'print("the database is up")'
write /app/start.sh '#!/bin/sh' "exec $app/bin/python /app/train.py"
write /etc/profile.d/app.sh '. /opt/conda/etc/profile.d/conda.sh' 'conda activate app'
write /opt/conda/share/jupyter/kernels/app/kernel.json '{"argv": ["'"$app"'/bin/python", "-m", "ipykernel_launcher"]}'
