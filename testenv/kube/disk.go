package kube

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/kube/tunnel"
	"github.com/clawguest/clawguest/testenv/vm"
)

// SharedDir is a folder that every container has, read-only. Programs that are too large
// for the emulated CPU to unpack from an image go there.
const SharedDir = "/opt/shared"

// startScript readies the node, and ends in its agent. It takes the node's name and address, and that of its DNS.
const startScript = `set -e
mkdir -p /dev/shm /var/log /var/lib/kubelet
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs tmpfs /run
mount --make-rshared /
for module in /modules/*.xz; do xzcat "$module" >/tmp/module.ko && insmod /tmp/module.ko; done
hostname %[1]s
ip address add %[2]s/32 dev lo
ip address add %[3]s/32 dev lo
containerd >/var/log/containerd.log 2>&1 &
# Whoever reads a page first is charged for it, and a container at its limit would evict what the others are running.
cat ` + SharedDir + `/* >/dev/null 2>&1 &
exec nodeagent
`

const containerdConfig = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "` + pauseImage + `"
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  base_runtime_spec = "/etc/containerd/spec.json"
`

// baseSpec is containerd's default for a container, with SharedDir. It takes the list of capabilities.
const baseSpec = `{"ociVersion": "1.0.2", "root": {"path": "rootfs"},
 "process": {"cwd": "/", "capabilities": {"bounding": %[1]s, "effective": %[1]s, "permitted": %[1]s}},
 "mounts": [
  {"destination": "/proc", "type": "proc", "source": "proc", "options": ["nosuid", "noexec", "nodev"]},
  {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["nosuid", "strictatime", "mode=755", "size=65536k"]},
  {"destination": "/dev/pts", "type": "devpts", "source": "devpts", "options": ["nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"]},
  {"destination": "/dev/mqueue", "type": "mqueue", "source": "mqueue", "options": ["nosuid", "noexec", "nodev"]},
  {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["nosuid", "noexec", "nodev", "ro"]},
  {"destination": "` + SharedDir + `", "type": "bind", "source": "` + SharedDir + `", "options": ["rbind", "ro"]}],
 "linux": {"resources": {"devices": [{"allow": false, "access": "rwm"}]},
  "namespaces": [{"type": "pid"}, {"type": "ipc"}, {"type": "uts"}, {"type": "mount"}, {"type": "network"}]}}
`

const defaultCapabilities = `["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FSETID", "CAP_FOWNER", "CAP_MKNOD", "CAP_NET_RAW", "CAP_SETGID",
  "CAP_SETUID", "CAP_SETFCAP", "CAP_SETPCAP", "CAP_NET_BIND_SERVICE", "CAP_SYS_CHROOT", "CAP_KILL", "CAP_AUDIT_WRITE"]`

const podNetwork = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.%d.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
`

// kubeletConfig lets anyone in, since only the tests can reach the node. Volumes are measured often, so that evictions come soon.
const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
tlsCertFile: /etc/kubernetes/cert.pem
tlsPrivateKeyFile: /etc/kubernetes/key.pem
cgroupDriver: cgroupfs
clusterDomain: cluster.local
clusterDNS: [` + tunnel.DNSAddress + `]
makeIPTablesUtilChains: false
failSwapOn: false
runtimeRequestTimeout: 10m
volumeStatsAggPeriod: 10s
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 20Mi, nodefs.available: 1%, imagefs.available: 1%}
`

// buildDisk makes the node's disk, with the given files in SharedDir under their keys.
func (n *Node) buildDisk(t testing.TB, shared map[string]string) string {
	t.Helper()
	root := NewTree(t)
	defer os.RemoveAll(root.Dir)
	root.AddBusybox()
	for _, program := range []string{"usr/bin/containerd", "usr/bin/containerd-shim-runc-v2", "usr/bin/ctr", "usr/sbin/runc"} {
		root.CopyProgram("/bin/"+filepath.Base(program), nodeFile(t, program))
	}
	for _, plugin := range []string{"loopback", "ptp", "host-local"} {
		root.CopyProgram("/opt/cni/bin/"+plugin, nodeFile(t, "usr/lib/cni/"+plugin))
	}
	for _, module := range []string{"fs/overlayfs/overlay.ko.xz", "drivers/net/veth.ko.xz"} {
		root.Copy("/modules/"+filepath.Base(module), nodeFile(t, "lib/modules/*/kernel/"+module))
	}
	root.CopyProgram("/bin/kubelet", Program(t, "kubelet"))
	root.Copy("/bin/nodeagent", testenv.Binary(t, "testenv/kube/nodeagent"))
	root.Mkdir(SharedDir, 0o755)
	for name, source := range shared {
		root.Copy(SharedDir+"/"+name, source)
	}

	for path, content := range map[string]string{
		"/start.sh":                    fmt.Sprintf(startScript, n.Name, n.Address, tunnel.DNSAddress),
		"/etc/containerd/config.toml":  containerdConfig,
		"/etc/containerd/spec.json":    fmt.Sprintf(baseSpec, defaultCapabilities),
		"/etc/cni/net.d/pods.conflist": fmt.Sprintf(podNetwork, n.number),
		"/etc/kubernetes/kubelet.yaml": kubeletConfig,
		"/etc/machine-id":              fmt.Sprintf("%032d\n", n.number),
		"/etc/os-release":              "PRETTY_NAME=test\n",
		"/etc/passwd":                  "root:x:0:0::/root:/bin/sh\n",
		"/etc/hosts":                   "127.0.0.1 localhost\n",
		"/etc/resolv.conf":             "",
	} {
		root.Write(path, content)
	}
	root.Copy("/etc/kubernetes/cert.pem", n.cluster.path("cert.pem"))
	root.Copy("/etc/kubernetes/key.pem", n.cluster.path("key.pem"))
	n.cluster.writeKubeconfig(t, root.Dir+"/etc/kubernetes/kubeconfig", "https://"+apiAddress)
	root.Mkdir("/run", 0o755)
	root.Link("/var/run", "/run")
	vm.WriteInit(t, root.Dir, []string{"/bin/sh", "/start.sh"}, []string{"PATH=/bin", "HOME=/root"})

	disk := n.cluster.path(n.Name + ".disk")
	run(t, exec.Command(testenv.Program(t, "mke2fs"), "-q", "-t", "ext4", "-O", "^has_journal,^metadata_csum", "-E", "lazy_itable_init=0", "-d", root.Dir, disk, "16G"))
	return disk
}
