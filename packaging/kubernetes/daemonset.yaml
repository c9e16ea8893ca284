# One ckd on each node that is labelled ckd=enabled. For AMD GPUs, change the lines marked AMD.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ckd
data:
  ckd.conf: |
    # See ckd.conf(5).
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ckd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ckd
  # The old daemon must let go of the GPUs and the socket first.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ckd
    spec:
      nodeSelector:
        ckd: enabled
      tolerations:
        - key: nvidia.com/gpu # AMD: amd.com/gpu
          operator: Exists
          effect: NoSchedule
      automountServiceAccountToken: false
      securityContext:
        runAsUser: 2000
        runAsGroup: 2000 # becomes the socket's group
        supplementalGroups: [] # AMD: the ids of the node's groups render and video
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # The kubelet makes a host's folders for root.
        - name: folders
          image: &image ckd-cuda:0.1.0 # AMD: ckd-rocm:0.1.0
          command:
            - sh
            - -ec
            - |
              chown 2000:2000 /run/ckd /var/cache/ckd /var/lib/ckd
              chmod 700 /var/cache/ckd /var/lib/ckd
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [CHOWN, FOWNER]
          volumeMounts:
            - {name: socket, mountPath: /run/ckd}
            - {name: cache, mountPath: /var/cache/ckd}
            - {name: state, mountPath: /var/lib/ckd}
      containers:
        - name: ckd
          image: *image
          resources:
            # Each GPU's thread polls while there is work, so there is no limit on CPU.
            requests:
              cpu: "2"
              memory: 2Gi
            limits:
              nvidia.com/gpu: 1 # how many of the node's GPUs it serves. AMD: amd.com/gpu
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # The first start on a device compiles its general kernels.
          startupProbe:
            exec: &probe
              command: [ckctl, status, --probe]
            timeoutSeconds: 5
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe: {exec: *probe, timeoutSeconds: 5}
          livenessProbe: {exec: *probe, timeoutSeconds: 5}
          volumeMounts:
            - {name: socket, mountPath: /run/ckd}
            - {name: cache, mountPath: /var/cache/ckd}
            - {name: state, mountPath: /var/lib/ckd}
            - {name: settings, mountPath: /etc/ckd, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: socket
          hostPath: {path: /run/ckd, type: DirectoryOrCreate}
        - name: cache
          hostPath: {path: /var/cache/ckd, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/ckd, type: DirectoryOrCreate}
        - name: settings
          configMap: {name: ckd}
        - name: scratch
          emptyDir: {}
