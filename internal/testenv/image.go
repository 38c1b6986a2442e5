package testenv

import (
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
)

// makeImage runs in an empty directory that holds the public key. Nothing in it needs root.
const makeImage = `set -e
PATH=$PATH:/usr/sbin:/sbin
mkdir -p root/bin root/sbin root/dev root/proc root/sys root/tmp root/etc/dropbear root/root/.ssh
for name in busybox dropbear scp; do
	program=$(command -v $name) || continue
	cp "$program" root/bin
	ldd "$program" 2>/dev/null | grep -o '/[^ ]*' | xargs -r cp --parents -t root
done
for applet in $(busybox --list); do [ -e root/bin/$applet ] || ln -s busybox root/bin/$applet; done
dropbearkey -t ed25519 -f root/etc/dropbear/dropbear_ed25519_host_key
echo root:x:0:0::/root:/bin/sh >root/etc/passwd
cp key.pub root/root/.ssh/authorized_keys
cat >root/sbin/init <<END
#!/bin/sh
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t debugfs debug /sys/kernel/debug
mount -o remount,rw /; chown -R 0:0 /root; chmod -R go= /root
ip link set lo up; ip link set eth0 up; ip address add 10.0.2.15/24 dev eth0
dropbear -s
while wait; do sleep 1000; done
END
chmod +x root/sbin/init
mke2fs -q -t ext4 -d root image 256M
`

// SSHImage makes a small disk image with an SSH server, from Debian's busybox-static and
// dropbear-bin, and returns it with the key that root logs in with.
func SSHImage(tb testing.TB) (image, key string) {
	dir := tb.TempDir()
	public, private, _ := ed25519.GenerateKey(nil)
	authorized := must(tb, func() (ssh.PublicKey, error) { return ssh.NewPublicKey(public) })
	block := must(tb, func() (*pem.Block, error) { return ssh.MarshalPrivateKey(private, "") })
	for name, content := range map[string][]byte{"key": pem.EncodeToMemory(block), "key.pub": ssh.MarshalAuthorizedKey(authorized)} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	cmd := exec.Command("sh", "-c", makeImage)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("making an image, which needs the packages that 'make test' installs: %v\n%s", err, output)
	}
	return filepath.Join(dir, "image"), filepath.Join(dir, "key")
}
