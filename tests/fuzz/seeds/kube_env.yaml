ClusterName: c.example
ConfigBase: s3://state/c.example
InstanceGroupRole: ControlPlane
