groups:
  - name: cudafit
    rules:
      - alert: CudafitHasNoLeader
        expr: absent(cudafit_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No cudafit replica leads, so gated GPU pods are not released.
          description: Restore the operator, or run `kubectl cudafit ungate -A`.
      - alert: CudafitCannotUngate
        expr: min(cudafit_gating) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No leader can ungate pods, so pods of new images are no longer gated, and go unjudged.
          description: The operator's log says why. `kubectl cudafit ungate -A` releases the pods that were gated before.
      - alert: CudafitPodsStuck
        expr: sum(cudafit_pods{state="stuck"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The API server refuses to take cudafit's gate off {{ $value }} pods. Their conditions say why.
      - alert: CudafitHealthSteeringSuspended
        expr: max(cudafit_nodes{health="suspect"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: So many GPU nodes fail their probe together that pods are no longer steered away from them.
      - alert: CudafitNodesUnhealthy
        expr: max(cudafit_nodes{health="unhealthy"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: CUDA fails its test on {{ $value }} nodes. `kubectl get gpunodes` says why.
      - alert: CudafitProbesStale
        expr: max(cudafit_nodes{health="stale"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The probe has stopped reporting on {{ $value }} nodes.
      - alert: CudafitPodsCannotRun
        expr: sum(cudafit_pods{state=~"held|unschedulable|incompatible"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} GPU pods cannot run. `kubectl cudafit audit -A` lists them."
      - alert: CudafitScansFail
        expr: sum(increase(cudafit_scans_total{outcome="failed"}[30m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Images cannot be scanned, so their pods are not judged.
