<R><AResult><Account>1</Account><Arn>arn</Arn>
<AutoScalingGroups><member><AutoScalingGroupName>a.masters.c</AutoScalingGroupName><DesiredCapacity>1</DesiredCapacity><Instances><member><InstanceId>i-1</InstanceId></member></Instances></member></AutoScalingGroups>
<Activities><member><StatusCode>Failed</StatusCode><StartTime>2026-01-01T00:00:00Z</StartTime></member></Activities>
<TargetHealthDescriptions><member><Target><Id>i-1</Id></Target><TargetHealth><State>unhealthy</State></TargetHealth></member></TargetHealthDescriptions>
<InstanceStates><member><InstanceId>i-1</InstanceId><State>InService</State></member></InstanceStates>
<InstanceProfile><Roles><member><Arn>arn</Arn></member></Roles></InstanceProfile>
<EvaluationResults><member><EvalDecision>implicitDeny</EvalDecision></member></EvaluationResults></AResult></R>
