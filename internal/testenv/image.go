package testenv

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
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

// MakeSSHImage makes a small disk image with an SSH server in an empty directory, from Debian's
// busybox-static and dropbear-bin, and returns it with the key that root logs in with.
func MakeSSHImage(dir string) (image, key string, err error) {
	public, private, _ := ed25519.GenerateKey(nil)
	authorized, publicErr := ssh.NewPublicKey(public)
	block, err := ssh.MarshalPrivateKey(private, "")
	if err := errors.Join(err, publicErr); err != nil {
		return "", "", err
	}
	image = filepath.Join(dir, "image")
	key = filepath.Join(dir, "key")
	if err := errors.Join(os.WriteFile(key, pem.EncodeToMemory(block), 0o600),
		os.WriteFile(key+".pub", ssh.MarshalAuthorizedKey(authorized), 0o600)); err != nil {
		return "", "", err
	}
	cmd := exec.Command("sh", "-c", makeImage)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", "", fmt.Errorf("making an image, which needs the packages that 'make test' installs: %w\n%s",
			err, output)
	}
	return image, key, nil
}

// SSHImage is MakeSSHImage for a test.
func SSHImage(tb testing.TB) (image, key string) {
	image, key, err := MakeSSHImage(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	return image, key
}
