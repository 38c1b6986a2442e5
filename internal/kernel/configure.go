package kernel

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"longtail/internal/disk"
	"longtail/internal/hostdeps"
)

// Before Linux 6.2, tinyconfig takes an allocator that has no KASAN and no fault injection.
const undoTiny = "CONFIG_SLUB=y\n# CONFIG_SLOB is not set\n"

// configure writes the recipe's .config, unless that has been done and is not to be done again.
func (b *Built) configure(ctx context.Context, again bool, report func(Progress)) error {
	path, done := filepath.Join(b.Objects, ".config"), filepath.Join(b.Objects, configuredMark)
	if mark, _ := os.ReadFile(done); string(mark) == undoTiny && !again {
		return nil
	}
	report(Progress{Step: "configuring"})
	if err := errors.Join(os.MkdirAll(b.Objects, 0o755), disk.Remove(done)); err != nil {
		return err
	}
	var tiny []byte
	if !b.isWhole {
		err := b.make(ctx, nil, "tinyconfig")
		if err == nil {
			tiny, err = os.ReadFile(path)
		}
		if err != nil {
			return err
		}
	}
	if err := os.WriteFile(path, append(tiny, undoTiny+b.wanted.String()...), 0o644); err != nil {
		return err
	}
	if err := b.make(ctx, nil, "olddefconfig"); err != nil {
		return err
	}
	config, err := readConfigFile(path)
	if err != nil {
		return err
	}
	if err := hostdeps.Require("building a kernel with this config", depsOf(config)...); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(b.Objects, wantedFile), []byte(b.described().String()), 0o644),
		os.WriteFile(done, []byte(undoTiny), 0o644),
	)
}

// depsOf returns the tools that some options need, which make would miss only at the end of a long build.
func depsOf(config Config) (deps []hostdeps.Dep) {
	ssl := hostdeps.Dep{Name: "/usr/include/openssl/opensslv.h", Package: "libssl-dev"}
	for option, dep := range map[string]hostdeps.Dep{
		"SYSTEM_TRUSTED_KEYRING": ssl,
		"MODULE_SIG":             {Name: "openssl", Package: "openssl"},
		"KERNEL_ZSTD":            {Name: "zstd", Package: "zstd"},
		"KERNEL_LZO":             {Name: "lzop", Package: "lzop"},
		"KERNEL_BZIP2":           {Name: "bzip2", Package: "bzip2"},
		"IKHEADERS":              {Name: "cpio", Package: "cpio"},
	} {
		if config[option] == "y" || config[option] == "m" {
			deps = append(deps, dep)
		}
	}
	return deps
}
