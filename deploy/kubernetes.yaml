# Three nodes. It needs your image, and a Secret named shuffled: see docs/operators/deploy.md.
apiVersion: v1
kind: Service
metadata:
  name: shuffled
spec:
  clusterIP: None
  # The founders must find each other before any is ready.
  publishNotReadyAddresses: true
  selector: {app: shuffled}
  ports:
    - {name: cluster, port: 7440}
    - {name: gossip, port: 7440, protocol: UDP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shuffled
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: shuffled}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shuffled
spec:
  serviceName: shuffled
  # More replicas need no other change. The first three stay the founders.
  replicas: 3
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {app: shuffled}
  template:
    metadata:
      labels: {app: shuffled}
    spec:
      # Jobs can read whatever the pod holds.
      automountServiceAccountToken: false
      # A Service named shuffled-… would set variables named SHUFFLED_….
      enableServiceLinks: false
      # SIGTERM drains a node.
      terminationGracePeriodSeconds: 900
      securityContext:
        runAsNonRoot: true
        fsGroup: 7440
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: shuffled}
      containers:
        - name: shuffled
          image: registry.example/shuffled:VERSION
          args:
            - start-node
            - --name=$(POD_NAME)
            - --bind=0.0.0.0:7440
            - --advertise=$(POD_IP)
            - --join=shuffled-0.shuffled,shuffled-1.shuffled,shuffled-2.shuffled
            - --bootstrap-expect=3
            - --metrics=0.0.0.0:9440
            - --log-format=json
          env:
            - {name: SHUFFLED_SECRET_FILE, value: /etc/shuffled/secret}
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: cluster, containerPort: 7440}
            - {name: gossip, containerPort: 7440, protocol: UDP}
            - {name: metrics, containerPort: 9440}
          readinessProbe:
            httpGet: {path: /readyz, port: 9440}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: 9440}
            timeoutSeconds: 5
            failureThreshold: 6
          # The node takes its slots and half its memory from these limits.
          resources:
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/shuffled}
            - {name: secret, mountPath: /etc/shuffled, readOnly: true}
      volumes:
        - name: secret
          secret: {secretName: shuffled, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        # Scratch space lies here too.
        resources:
          requests: {storage: 100Gi}
