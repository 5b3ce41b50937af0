# Merge into each control-plane instance group (kops edit ig NAME), and fill in the two values.
# cloud-init runs it apart from nodeup, so the agent is there to report a nodeup that fails.
spec:
  additionalUserData:
    # Scripts run in the order of their names, and nodeup.sh may never end.
    - name: 00-master-dns-agent.sh
      type: text/x-shellscript
      content: |
        #!/bin/sh
        set -eu
        url=https://BUCKET.s3.amazonaws.com/master-dns-agent-0.1.0-x86_64.tar.gz
        sha256=FROM_SHA256SUMS
        cd "$(mktemp -d)"
        curl --fail --silent --show-error --location --retry 5 --max-time 120 --output agent.tar.gz "$url"
        echo "$sha256  agent.tar.gz" | sha256sum --check
        tar -xzf agent.tar.gz --strip-components=1
        sh install.sh
