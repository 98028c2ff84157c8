AWSTemplateFormatVersion: "2010-09-09"
Description: Mullion's IAM roles and interruption queue for one EKS cluster.

Parameters:
  ClusterName:
    Type: String
    Description: The EKS cluster, in this account and region.
    AllowedPattern: "^[0-9A-Za-z][A-Za-z0-9_-]{0,99}$"
  Namespace:
    Type: String
    Description: The namespace of the Helm release.
    Default: kube-system
    AllowedPattern: "^[a-z0-9-]+$"
  ServiceAccount:
    Type: String
    Description: The controller's service account.
    Default: mullion
    AllowedPattern: "^[a-z0-9.-]+$"
  OidcProvider:
    Type: String
    Description: For IRSA, the cluster's OIDC issuer without https://. Leave it empty for Pod Identity.
    Default: ""
    AllowedPattern: "^[A-Za-z0-9./-]*$"
  CreateAccessEntries:
    Type: String
    Description: Admit the node roles by access entries. Set false if the cluster uses only aws-auth.
    Default: "true"
    AllowedValues: ["true", "false"]
  OtherNodeRole:
    Type: String
    Description: The name of a node role of your own that templates may use, with its path if it has one. A * matches several.
    Default: ""
  ImageParameterPath:
    Type: String
    Description: The path under which this account's SSM parameters may name images.
    Default: /mullion/
    AllowedPattern: "^/[A-Za-z0-9_./-]*$"

Conditions:
  UsesPodIdentity: {"Fn::Equals": [{Ref: OidcProvider}, ""]}
  UsesAccessEntries: {"Fn::Equals": [{Ref: CreateAccessEntries}, "true"]}
  HasNoOtherNodeRole: {"Fn::Equals": [{Ref: OtherNodeRole}, ""]}

Resources:
  ControllerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What Mullion's controller may do.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: Discover
            Effect: Allow
            Action:
              - ec2:DescribeAvailabilityZones
              - ec2:DescribeCapacityReservations
              - ec2:DescribeFleets
              - ec2:DescribeImages
              - ec2:DescribeInstanceStatus
              - ec2:DescribeInstanceTypeOfferings
              - ec2:DescribeInstanceTypes
              - ec2:DescribeInstances
              - ec2:DescribeLaunchTemplates
              - ec2:DescribeSecurityGroups
              - ec2:DescribeSpotPriceHistory
              - ec2:DescribeSubnets
            Resource: "*"
            Condition:
              StringEquals: {"aws:RequestedRegion": {Ref: "AWS::Region"}}
          - Sid: ReadPrices
            Effect: Allow
            Action: ["pricing:GetProducts"]
            Resource: "*"
          - Sid: ReadImageIds
            Effect: Allow
            Action: ["ssm:GetParameter"]
            Resource:
              - Fn::Sub: "arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/*"
              - Fn::Sub: "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${ImageParameterPath}*"
          - Sid: ReadCluster
            Effect: Allow
            Action: ["eks:DescribeAccessEntry", "eks:DescribeCluster"]
            Resource:
              - Fn::Sub: "arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}"
              - Fn::Sub: "arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:access-entry/${ClusterName}/*"
          - Sid: ReadZonalShifts
            Effect: Allow
            Action: ["arc-zonal-shift:GetManagedResource"]
            Resource: "*"
            Condition:
              StringEquals:
                arc-zonal-shift:ResourceIdentifier:
                  Fn::Sub: "arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}"
          - Sid: LaunchWith
            Effect: Allow
            Action: ["ec2:CreateFleet", "ec2:RunInstances"]
            Resource:
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}::image/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:capacity-reservation/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:placement-group/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:security-group/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:subnet/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:spot-instances-request/*"
              - Fn::Sub: "arn:${AWS::Partition}:license-manager:${AWS::Region}:*:license-configuration:*"
          - Sid: CreateOnlyWithOurTag
            Effect: Allow
            Action: ["ec2:CreateFleet", "ec2:CreateLaunchTemplate", "ec2:RunInstances"]
            Resource:
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:fleet/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:instance/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:launch-template/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:network-interface/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:volume/*"
            Condition:
              StringEquals: {"aws:RequestTag/mullion.sh/cluster": {Ref: ClusterName}}
          - Sid: TagOnlyAtCreation
            Effect: Allow
            Action: ["ec2:CreateTags"]
            Resource: {"Fn::Sub": "arn:${AWS::Partition}:ec2:${AWS::Region}:*:*/*"}
            Condition:
              StringEquals:
                aws:RequestTag/mullion.sh/cluster: {Ref: ClusterName}
                ec2:CreateAction: [CreateFleet, CreateLaunchTemplate, RunInstances]
          - Sid: UseOurLaunchTemplates
            Effect: Allow
            Action: ["ec2:CreateFleet", "ec2:DeleteLaunchTemplate", "ec2:RunInstances"]
            Resource: {"Fn::Sub": "arn:${AWS::Partition}:ec2:${AWS::Region}:*:launch-template/*"}
            Condition:
              StringEquals: {"aws:ResourceTag/mullion.sh/cluster": {Ref: ClusterName}}
          - Sid: RemoveOurInstances
            Effect: Allow
            Action: ["ec2:RebootInstances", "ec2:TerminateInstances"]
            Resource: {"Fn::Sub": "arn:${AWS::Partition}:ec2:${AWS::Region}:*:instance/*"}
            Condition:
              StringEquals: {"aws:ResourceTag/mullion.sh/cluster": {Ref: ClusterName}}
              "Null": {"aws:ResourceTag/mullion.sh/machine-uid": "false"}
          - Sid: StopAndStartOurInstances
            Effect: Allow
            Action: ["ec2:StartInstances", "ec2:StopInstances"]
            Resource: {"Fn::Sub": "arn:${AWS::Partition}:ec2:${AWS::Region}:*:instance/*"}
            Condition:
              StringEquals: {"aws:ResourceTag/mullion.sh/cluster": {Ref: ClusterName}}
              "Null": {"aws:ResourceTag/mullion.sh/machine-uid": "false"}
          - Sid: PassNodeRoles
            Effect: Allow
            Action: ["iam:PassRole"]
            Resource:
              - Fn::GetAtt: [LinuxNodeRole, Arn]
              - Fn::GetAtt: [WindowsNodeRole, Arn]
              - Fn::If:
                  - HasNoOtherNodeRole
                  - Ref: AWS::NoValue
                  - Fn::Sub: "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${OtherNodeRole}"
            Condition:
              StringEquals: {"iam:PassedToService": [ec2.amazonaws.com, ec2.amazonaws.com.cn]}
          - Sid: ReadInstanceProfiles
            Effect: Allow
            Action: ["iam:GetInstanceProfile"]
            Resource: {"Fn::Sub": "arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/*"}
          - Sid: ListInstanceProfiles
            Effect: Allow
            Action: ["iam:ListInstanceProfiles"]
            Resource: "*"
          # Only the names of policies, to check the cluster's role, whose own name is not known here.
          - Sid: ListPoliciesOfRoles
            Effect: Allow
            Action: ["iam:ListAttachedRolePolicies", "iam:ListRolePolicies"]
            Resource: {"Fn::Sub": "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*"}
          - Sid: KeepOurInstanceProfiles
            Effect: Allow
            Action:
              - iam:AddRoleToInstanceProfile
              - iam:CreateInstanceProfile
              - iam:DeleteInstanceProfile
              - iam:RemoveRoleFromInstanceProfile
              - iam:TagInstanceProfile
            Resource:
              Fn::Sub: "arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/mullion/${AWS::Region}/${ClusterName}/*"
          - Sid: FirstFleetInTheAccount
            Effect: Allow
            Action: ["iam:CreateServiceLinkedRole"]
            Resource: {"Fn::Sub": "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/aws-service-role/*"}
            Condition:
              StringEquals: {"iam:AWSServiceName": [ec2fleet.amazonaws.com, spot.amazonaws.com]}
          - Sid: ReadInterruptions
            Effect: Allow
            Action: ["sqs:DeleteMessage", "sqs:GetQueueUrl", "sqs:ReceiveMessage"]
            Resource: {"Fn::GetAtt": [InterruptionQueue, Arn]}

  ControllerRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: {"Fn::Sub": "${AWS::StackName}-controller"}
      ManagedPolicyArns: [{Ref: ControllerPolicy}]
      AssumeRolePolicyDocument:
        Fn::If:
          - UsesPodIdentity
          - Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Principal: {Service: pods.eks.amazonaws.com}
                Action: ["sts:AssumeRole", "sts:TagSession"]
                Condition:
                  StringEquals:
                    aws:RequestTag/eks-cluster-name: {Ref: ClusterName}
                    aws:RequestTag/kubernetes-namespace: {Ref: Namespace}
                    aws:RequestTag/kubernetes-service-account: {Ref: ServiceAccount}
          # Written as text, because the issuer is part of the condition's keys.
          - Fn::Sub: |
              {
                "Version": "2012-10-17",
                "Statement": [{
                  "Effect": "Allow",
                  "Principal": {"Federated": "arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/${OidcProvider}"},
                  "Action": "sts:AssumeRoleWithWebIdentity",
                  "Condition": {"StringEquals": {
                    "${OidcProvider}:aud": "sts.amazonaws.com",
                    "${OidcProvider}:sub": "system:serviceaccount:${Namespace}:${ServiceAccount}"
                  }}
                }]
              }

  ControllerPodIdentity:
    Type: AWS::EKS::PodIdentityAssociation
    Condition: UsesPodIdentity
    Properties:
      ClusterName: {Ref: ClusterName}
      Namespace: {Ref: Namespace}
      ServiceAccount: {Ref: ServiceAccount}
      RoleArn: {"Fn::GetAtt": [ControllerRole, Arn]}

  LinuxNodeRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: {"Fn::Sub": "${AWS::StackName}-linux-node"}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: {"Fn::Sub": "ec2.${AWS::URLSuffix}"}}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - Fn::Sub: "arn:${AWS::Partition}:iam::aws:policy/AmazonEKSWorkerNodePolicy"
        - Fn::Sub: "arn:${AWS::Partition}:iam::aws:policy/AmazonEC2ContainerRegistryPullOnly"
        - Fn::Sub: "arn:${AWS::Partition}:iam::aws:policy/AmazonEKS_CNI_Policy"
        - Fn::Sub: "arn:${AWS::Partition}:iam::aws:policy/AmazonSSMManagedInstanceCore"
      # The managed policy for the VPC CNI covers IPv4 only.
      Policies:
        - PolicyName: ipv6-pod-addresses
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: "ec2:AssignIpv6Addresses"
                Resource: {"Fn::Sub": "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*"}

  # A role has one access entry, of one type, so Windows needs its own. The control plane hands out its pods' addresses.
  WindowsNodeRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: {"Fn::Sub": "${AWS::StackName}-windows-node"}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: {"Fn::Sub": "ec2.${AWS::URLSuffix}"}}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - Fn::Sub: "arn:${AWS::Partition}:iam::aws:policy/AmazonEKSWorkerNodePolicy"
        - Fn::Sub: "arn:${AWS::Partition}:iam::aws:policy/AmazonEC2ContainerRegistryPullOnly"
        - Fn::Sub: "arn:${AWS::Partition}:iam::aws:policy/AmazonSSMManagedInstanceCore"

  # For templates in a network that has no route to IAM, where the controller cannot keep a profile for a role.
  LinuxNodeProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [{Ref: LinuxNodeRole}]

  WindowsNodeProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [{Ref: WindowsNodeRole}]

  LinuxNodeAccess:
    Type: AWS::EKS::AccessEntry
    Condition: UsesAccessEntries
    Properties:
      ClusterName: {Ref: ClusterName}
      PrincipalArn: {"Fn::GetAtt": [LinuxNodeRole, Arn]}
      Type: EC2_LINUX

  WindowsNodeAccess:
    Type: AWS::EKS::AccessEntry
    Condition: UsesAccessEntries
    Properties:
      ClusterName: {Ref: ClusterName}
      PrincipalArn: {"Fn::GetAtt": [WindowsNodeRole, Arn]}
      Type: EC2_WINDOWS

  InterruptionQueue:
    Type: AWS::SQS::Queue
    UpdateReplacePolicy: Delete
    DeletionPolicy: Delete
    Properties:
      QueueName: {"Fn::Sub": "${AWS::StackName}-interruptions"}
      # Long enough for a maintenance notice to outlast an outage of the controller.
      MessageRetentionPeriod: 86400
      SqsManagedSseEnabled: true

  InterruptionQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [{Ref: InterruptionQueue}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: {"Fn::GetAtt": [InterruptionQueue, Arn]}
            Condition:
              ArnEquals:
                aws:SourceArn:
                  - Fn::GetAtt: [InterruptionRule, Arn]
                  - Fn::GetAtt: [StateChangeRule, Arn]
                  - Fn::GetAtt: [MaintenanceRule, Arn]
          - Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: {"Fn::GetAtt": [InterruptionQueue, Arn]}
            Condition:
              Bool: {"aws:SecureTransport": "false"}

  InterruptionRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type:
          - EC2 Spot Instance Interruption Warning
          - EC2 Capacity Reservation Instance Interruption Warning
          - EC2 Instance Rebalance Recommendation
      Targets: [{Id: queue, Arn: {"Fn::GetAtt": [InterruptionQueue, Arn]}}]

  StateChangeRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Instance State-change Notification]
        detail:
          state: [stopping, stopped, shutting-down, terminated]
      Targets: [{Id: queue, Arn: {"Fn::GetAtt": [InterruptionQueue, Arn]}}]

  MaintenanceRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.health]
        detail-type: [AWS Health Event]
        detail:
          service: [EC2]
          eventTypeCategory: [scheduledChange]
      Targets: [{Id: queue, Arn: {"Fn::GetAtt": [InterruptionQueue, Arn]}}]

Outputs:
  ControllerRoleArn:
    Description: For IRSA, the value of the service account's eks.amazonaws.com/role-arn annotation.
    Value: {"Fn::GetAtt": [ControllerRole, Arn]}
  LinuxNodeRole:
    Description: The role of a Linux NodeTemplate.
    Value: {Ref: LinuxNodeRole}
  WindowsNodeRole:
    Description: The role of a Windows NodeTemplate.
    Value: {Ref: WindowsNodeRole}
  LinuxInstanceProfile:
    Description: The instanceProfile of a Linux NodeTemplate, in place of its role.
    Value: {Ref: LinuxNodeProfile}
  WindowsInstanceProfile:
    Description: The instanceProfile of a Windows NodeTemplate, in place of its role.
    Value: {Ref: WindowsNodeProfile}
  InterruptionQueue:
    Description: The chart's settings.interruptionQueue.
    Value: {"Fn::GetAtt": [InterruptionQueue, QueueName]}
