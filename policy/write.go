package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
	"github.com/clawguest/clawguest/internal/userfile"
)

// backupSuffix names the config's backup. It is not .bak, which OpenClaw rotates.
const backupSuffix = ".clawguest-backup"

var errReadOnly = errors.New("OPENCLAW_CONFIG_READONLY or OPENCLAW_NIX_MODE forbids changing the config")

// retryIfRaced repeats attempt if another writer changed the config between the read and the write.
func retryIfRaced(attempt func() (Result, error)) (result Result, err error) {
	for range 3 {
		result, err = attempt()
		if !errors.Is(err, userfile.ErrChanged) {
			break
		}
	}
	return result, err
}

// needsStrictJSON reports whether this is ElasticClaw's sandbox, where claw-bridge exits on a config with a comment.
func (p *Policy) needsStrictJSON() bool {
	return p.target.Getenv("ELASTICCLAW_CLAW_ID") != "" || p.target.Getenv("ELASTICCLAW_HUB_URL") != ""
}

// writeConfig edits the config to hold what a plan has, and returns the path of the backup if it made one.
func (p *Policy) writeConfig(pl *plan) (backup string, err error) {
	config := pl.before
	text, _ := json5.Patch(config.Text, pl.after.Source) // The text has been parsed.
	if p.needsStrictJSON() && !json.Valid(text) {
		patched, _ := json5.Parse(text)
		text = patched.Indented()
	}
	// The backup holds the last text that the user wrote, so a text written by the policy never replaces it.
	if _, err := os.Lstat(config.Path + backupSuffix); err != nil || pl.reformat || undoLogPath().in(config.Source) == nil {
		backup = config.Path + backupSuffix
	}
	return backup, p.rewrite(config, text, backup)
}

// setAside keeps text, which the file at path is about to lose, beside it. The name
// comes from the text, so that none is ever overwritten and none is kept twice.
func setAside(path string, text []byte) error {
	aside := path + "." + digest(text)
	if err := atomicfile.WriteSynced(aside, text, 0o600); err != nil {
		return unwritable(aside, err)
	}
	atomicfile.GiveToFolderOwner(aside)
	return nil
}

// rewrite gives the config a new text, after copying the old one to backup unless that is empty.
func (p *Policy) rewrite(config *openclawconfig.Config, text []byte, backup string) error {
	if openclawconfig.ReadOnly(p.target.Getenv) && filepath.Base(config.Path) != openclawconfig.CopyName {
		return unwritable(config.Path, errReadOnly)
	}
	if backup != "" {
		if err := backUp(config, backup); err != nil {
			return err
		}
	}
	if err := userfile.Rewrite(config.Path, config.Text, text); err != nil {
		return unwritable(config.Path, err)
	}
	return nil
}

// backUp copies the config's text to a file that only the config's owner can read.
func backUp(config *openclawconfig.Config, backup string) error {
	// The old backup may be the only file that still has the owner's comments.
	if old, err := userfile.Read(backup); err == nil && !json.Valid(old) && !bytes.Equal(old, config.Text) {
		if err := setAside(backup, old); err != nil {
			return err
		}
	}
	if err := atomicfile.WriteSynced(backup, config.Text, 0o600); err != nil {
		return unwritable(backup, err)
	}
	var owner syscall.Stat_t
	if syscall.Stat(config.Path, &owner) == nil {
		_ = os.Lchown(backup, int(owner.Uid), int(owner.Gid)) // Only root may give a file away.
	}
	return nil
}

// withdraw takes the policy out of the config at path. A missing config has none.
func (p *Policy) withdraw(path string, s *state) (Result, error) {
	return retryIfRaced(func() (Result, error) {
		config, err := openclawconfig.Load(path, p.target.Getenv)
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
		return Result{Changed: true, Changes: changes(config.Source, source)}, p.rewrite(config, restoredText(config, source), "")
	})
}

// restoredText returns the text that gives the owner's settings, source, back to them.
//
// A config that was rewritten as strict JSON, by us or by OpenClaw, has nothing of the owner's
// layout and comments left. They come from the backup then, with any changes made since.
func restoredText(config *openclawconfig.Config, source *json5.Value) []byte {
	original, _ := userfile.Read(config.Path + backupSuffix)
	if owners, err := json5.Parse(original); err == nil && isGenerated(config.Text, config.Source) && !isGenerated(original, owners) {
		text, _ := json5.Patch(original, source)
		// Keys that the owner has moved since must stay where they are.
		if restored, _ := json5.Parse(text); restored.String() == source.String() {
			return text
		}
	}
	text, _ := json5.Patch(config.Text, source) // The text has been parsed.
	return text
}

// isGenerated reports whether text is just what a program would write for its value.
func isGenerated(text []byte, value *json5.Value) bool { return bytes.Equal(text, value.Indented()) }
