# One library in a JAR, and in a one-file bundle. It has kernels from 5.2 on.
from_wheel xgboost==1.6.2 xgboost/lib/libxgboost.so /lib/linux/libxgboost4j.so
mkdir "$ROOT/app"
python3 -m zipfile --create "$ROOT/app/app.jar" "$ROOT/lib"
mv "$ROOT/lib/linux/libxgboost4j.so" "$WORK/libxgboost.so"
bundle /app/tool "$WORK/libxgboost.so"
