# Shapestream on a Ray cluster of three workers. It needs the KubeRay operator, the image of
# deploy/Dockerfile, and two secrets: see docs/deployment.md.
#
# The front ends run in the head's pod. They share the catalog through its disk, and a Ray driver
# must run beside a Ray node.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: shapestream-data
spec:
  accessModes: [ReadWriteOnce] # a block device: SQLite's log does not work on a network share
  resources:
    requests:
      storage: 50Gi
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: shapestream
spec:
  rayVersion: "2.61.0"
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # keeps actors off the head
      dashboard-host: 127.0.0.1
      disable-usage-stats: "true"
    template:
      metadata:
        labels: {app: shapestream, part: head}
      spec:
        terminationGracePeriodSeconds: 40
        securityContext: {runAsNonRoot: true, fsGroup: 1000}
        containers:
          - name: ray-head
            image: shapestream
            env:
              - &auth-mode {name: RAY_AUTH_MODE, value: token}
              - &auth-token
                name: RAY_AUTH_TOKEN
                valueFrom:
                  secretKeyRef: {name: shapestream-ray, key: token}
              # Ray moves a lost node's actors once it has missed this many checks.
              - {name: RAY_health_check_period_ms, value: "1000"}
              - {name: RAY_health_check_failure_threshold, value: "3"}
            lifecycle:
              preStop: # Ray must outlast the front end's draining
                exec: {command: [sleep, "25"]}
            resources:
              limits: {cpu: "1", memory: 4Gi}
            volumeMounts:
              - &ray-files {name: ray, mountPath: /tmp/ray}
          - name: front-end
            image: shapestream
            args:
              - serve
              - --data=/data
              - --ray=127.0.0.1:6379
              - --shards=2
              - --replicas=2
              - --listen=0.0.0.0:7150
              - --metrics=0.0.0.0:7152
              - --tokens=/secrets/tokens
              - --tls-cert=/secrets/tls.crt
              - --tls-key=/secrets/tls.key
            env: [*auth-mode, *auth-token]
            ports:
              - {name: grpc, containerPort: 7150}
              - {name: scrape, containerPort: 7152}
            # No readiness probe: the workers must reach this pod before the front end can be ready.
            resources:
              limits: {cpu: "2", memory: 16Gi}
            volumeMounts:
              - *ray-files
              - {name: data, mountPath: /data}
              - {name: secrets, mountPath: /secrets, readOnly: true}
        volumes:
          - {name: ray, emptyDir: {}}
          - name: data
            persistentVolumeClaim: {claimName: shapestream-data}
          - name: secrets
            secret: {secretName: shapestream}
  workerGroupSpecs:
    - groupName: workers
      replicas: 3
      minReplicas: 3
      maxReplicas: 16
      rayStartParams: {}
      template:
        metadata:
          labels: {app: shapestream, part: worker}
        spec:
          securityContext: {runAsNonRoot: true}
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: kubernetes.io/hostname
              whenUnsatisfiable: ScheduleAnyway
              labelSelector:
                matchLabels: {app: shapestream, part: worker}
          containers:
            - name: ray-worker
              image: shapestream
              env:
                - *auth-mode
                - *auth-token
                - {name: RAY_worker_niceness, value: "0"} # lets frames come before bulk enrollment
              resources:
                limits: {cpu: "4", memory: 16Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: shapestream
spec:
  selector: {app: shapestream, part: head}
  ports:
    - {name: grpc, port: 7150}
    - {name: scrape, port: 7152}
---
# Whoever reaches Ray's own ports with its token can run code, and that traffic is not encrypted.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: shapestream
spec:
  podSelector:
    matchLabels: {app: shapestream}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: shapestream}
    - ports:
        - port: 7150
        - port: 7152
