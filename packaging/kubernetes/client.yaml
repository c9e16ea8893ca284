# A tenant's pod. It requests no GPU: the node's ckd has them.
apiVersion: v1
kind: Pod
metadata:
  name: ckd-client
spec:
  nodeSelector:
    ckd: enabled
  tolerations:
    - key: nvidia.com/gpu # AMD: amd.com/gpu
      operator: Exists
      effect: NoSchedule
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext:
    # ckd tells tenants apart by user, so each needs one of its own, and never 0 or 2000.
    runAsUser: 10001
    runAsGroup: 10001
    runAsNonRoot: true
    supplementalGroups: [2000] # opens the socket
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: client
      image: ckd-client:0.1.0
      command:
        - python3
        - -c
        - |
          import ckclient
          print(ckclient.connect().gemm([[1.0, 2.0]], [[3.0], [4.0]]))
      env:
        # Seconds to wait for a daemon that starts after this pod, and for one that restarts.
        - {name: CKD_WAIT, value: "300"}
        - {name: CKD_RECONNECT, value: "360"}
        - name: CKD_LABEL
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
      resources:
        requests: {cpu: 500m, memory: 256Mi}
        limits: {memory: 1Gi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        # The folder, not the socket, which a new daemon replaces.
        - {name: ckd, mountPath: /run/ckd, readOnly: true}
  volumes:
    - name: ckd
      hostPath: {path: /run/ckd, type: DirectoryOrCreate}
