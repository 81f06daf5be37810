# Three hosts in one consumer group, each with a ledger of its own. Set the image and the config,
# and make the secret first:  kubectl create secret generic escrow --from-file=api_key
apiVersion: v1
kind: ConfigMap
metadata:
  name: escrow
data:
  escrow.lua: |
    return {
      ledger = { dir = "/var/lib/escrow/ledger" },
      elastic = { urls = { "https://elasticsearch:9200" }, api_key = file("api_key") },
      monitor = { listen = "0.0.0.0:9202" },
      flows = {
        { name = "documents",
          kafka = { brokers = "kafka:9092", topics = { "documents" } },
          id = "key" },
      },
    }
---
apiVersion: v1
kind: Service
metadata:
  name: escrow
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: escrow
  ports:
    - name: monitor
      port: 9202
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: escrow
spec:
  serviceName: escrow
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: escrow
  template:
    metadata:
      labels:
        app.kubernetes.io/name: escrow
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each start opens the ledger's files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: escrow
          image: escrow:0.2.0
          args: [run, -c, /etc/escrow/escrow.lua]
          ports:
            - name: monitor
              containerPort: 9202
          # The port opens once the whole ledger is read.
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: monitor}
            timeoutSeconds: 5
            failureThreshold: 6
          # /readyz is no readiness probe here: a doubt or a blocked index would halt a rollout.
          # Memory grows with the number of IDs in the ledger.
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/escrow, readOnly: true}
            - {name: ledger, mountPath: /var/lib/escrow}
            - {name: scratch, mountPath: /var/tmp}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: escrow}
              - secret: {name: escrow}
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: ledger
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
