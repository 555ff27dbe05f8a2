# Runs the example on four pods. Build its image with the Dockerfile beside this, and name that below.
# If a pod is lost the Job replaces it, and all four resume from the last checkpoint.
apiVersion: batch/v1
kind: Job
metadata:
  name: digits
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 20
  template:
    metadata:
      labels: {app: digits}
    spec:
      subdomain: digits # with the Service, this makes pod i digits-i.digits
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 65532}
      containers:
        - name: worker
          image: runnel-distributed
          args: [--checkpoints, /data/checkpoints]
          env:
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: TF_CONFIG
              value: >-
                {"cluster": {"worker": ["digits-0.digits:2222", "digits-1.digits:2222", "digits-2.digits:2222", "digits-3.digits:2222"]},
                "task": {"type": "worker", "index": $(INDEX)}}
            - name: RUNNEL_CLUSTER_LISTEN # a new pod's name may still lead to the one that it replaces
              value: "[$(POD_IP)]:2222"
          ports:
            - containerPort: 2222
          resources:
            requests: {cpu: "1", memory: 256Mi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: digits}
---
apiVersion: v1
kind: Service
metadata:
  name: digits
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: digits}
  ports:
    - port: 2222
---
# Only the first worker uses the volume, but a Job's pods all mount the same.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: digits
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
---
# A task runs whatever it is sent, so only the other workers may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: digits
spec:
  podSelector:
    matchLabels: {app: digits}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: digits}
      ports:
        - port: 2222
