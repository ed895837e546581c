# Tender's images. The context is build/images/layers, where hack/images.sh gathers one root file system a layer.
# What changes least comes first, so that a new program costs a node only its own layer.

FROM scratch AS operator
COPY operator/ /
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/tender-operator"]

FROM scratch AS agent
COPY rclone/ /
COPY agent/ /
ENV PATH=/usr/local/bin
ENTRYPOINT ["/usr/local/bin/tender-agent"]

FROM scratch AS trainer
COPY libtorch/ /
COPY trainer/ /
COPY agent/ /
ENV PATH=/usr/local/bin
ENTRYPOINT ["/usr/local/bin/tender-train"]
