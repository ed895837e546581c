# Stands in for a PyTorch image of several gigabytes: glibc and a shell, with the machine's own PyTorch
# environment mounted where it was installed.
FROM scratch AS python
COPY shell/ /
RUN ["/bin/busybox", "--install", "-s", "/bin"]
ARG TENDER_TORCH
ENV PATH=$TENDER_TORCH/bin:/bin HOME=/tmp USER=tester LANG=C.UTF-8
