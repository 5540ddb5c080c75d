package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
	"github.com/clawguest/clawguest/internal/system/atomicfile"
)

// backupSuffix names the config's backup. It is not .bak, which OpenClaw rotates.
const backupSuffix = ".clawguest-backup"

var errRaced = errors.New("another process keeps changing the config")

// retryIfRaced repeats attempt if another writer changed the config between the read and the write.
func retryIfRaced(attempt func() (Result, error)) (result Result, err error) {
	for range 3 {
		if result, err = attempt(); !errors.Is(err, errRaced) {
			break
		}
	}
	return result, err
}

// replaceConfig writes text over the config, and returns the path of the backup if it made one.
func replaceConfig(config *openclawconfig.Config, text []byte) (backup string, err error) {
	// The backup holds the last text that the user wrote, so a text written by the policy never replaces it.
	_, err = os.Lstat(config.Path + backupSuffix)
	if err != nil || entryPath().in(config.Source) == nil || !json.Valid(config.Text) {
		backup = config.Path + backupSuffix
	}
	return backup, rewrite(config, text, backup)
}

// rewrite replaces the config with text, after copying it to backup unless that is empty.
// It keeps the config's mode and owner, and writes through a symbolic link.
func rewrite(config *openclawconfig.Config, text []byte, backup string) error {
	target, err := filepath.EvalSymlinks(config.Path)
	if err != nil {
		return unwritable(config.Path, errRaced)
	}
	info, err := os.Stat(target)
	if err != nil {
		return unwritable(config.Path, errRaced)
	}
	write := func(path string, data []byte, perm os.FileMode) error {
		if err := atomicfile.WriteSynced(path, data, perm); err != nil {
			return unwritable(path, err)
		}
		// Only root can change the owner, and only a file owned by root would lock the owner out.
		owner := info.Sys().(*syscall.Stat_t)
		_ = os.Chown(path, int(owner.Uid), int(owner.Gid))
		return nil
	}
	if backup != "" {
		if err := write(backup, config.Text, 0o600); err != nil {
			return err
		}
	}
	// Other writers take no lock, so this narrows the race and cannot close it.
	if current, err := os.ReadFile(target); err != nil || !bytes.Equal(current, config.Text) {
		return unwritable(config.Path, errRaced)
	}
	return write(target, text, info.Mode().Perm())
}

// withdraw takes the policy out of the config. A missing config has none.
func (p *Policy) withdraw(s *state) (Result, error) {
	return retryIfRaced(func() (Result, error) {
		config, err := openclawconfig.Load(p.target.ConfigPath, p.target.Getenv)
		if errors.Is(err, os.ErrNotExist) && len(config.Text) == 0 {
			return Result{}, nil
		}
		// A broken include is no obstacle, since every edit is in the file itself.
		if config.Source.Kind() != json5.Object {
			return Result{}, unreadable(err)
		}
		source, err := p.withoutPolicy(config, s)
		if err != nil || source.Equal(config.Source) {
			return Result{}, err
		}
		text := source.Indented()
		// If nothing else has changed, the owner gets their own layout back.
		if original, _ := os.ReadFile(config.Path + backupSuffix); json.Valid(original) {
			if parsed, _ := json5.Parse(original); parsed.String() == source.String() {
				text = original
			}
		}
		result := Result{Changed: true, Changes: changes(config.Source, source), Reformatted: !json.Valid(config.Text)}
		result.Backup, err = replaceConfig(config, text)
		return result, err
	})
}
