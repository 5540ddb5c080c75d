package policy

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
)

const pluginID = "clawguest-guard"

//go:embed plugin/index.js plugin/shared.js plugin/calls.js plugin/answers.js plugin/feed.js
//go:embed plugin/package.json plugin/openclaw.plugin.json
var pluginFiles embed.FS

func (p *Policy) pluginDir() string { return filepath.Join(p.target.StateDir, "plugin") }

// installPlugin writes the plugin's files. It restores modes as well as content, since
// OpenClaw skips a plugin that anyone can write to.
func (p *Policy) installPlugin() error {
	return fs.WalkDir(pluginFiles, "plugin", func(name string, entry fs.DirEntry, _ error) error {
		path := filepath.Join(p.target.StateDir, name)
		if entry.IsDir() {
			return ensureDir(path)
		}
		data, _ := pluginFiles.ReadFile(name) // The walk has just listed it.
		return ensureFile(path, data, 0o644)
	})
}

func ensureDir(path string) error {
	const perm = 0o755
	if info, err := os.Stat(path); err == nil && info.Mode() == fs.ModeDir|perm {
		return nil
	}
	err := os.MkdirAll(path, perm)
	if err == nil {
		err = os.Chmod(path, perm)
	}
	if err != nil {
		return unwritable(path, err)
	}
	return nil
}

// hasMarker reports whether the marker file exists, which the plugin keeps while a gateway has it loaded.
func (p *Policy) hasMarker() bool {
	_, err := os.Stat(p.file(markerFile))
	return err == nil
}

// removeMarker deletes the marker. A plugin that is still loaded makes a new one.
func (p *Policy) removeMarker() { removeFile(p.file(markerFile)) }
