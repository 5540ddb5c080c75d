package gateway

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/clawguest/clawguest/testenv"
)

// The oldest Node that every supported release has been run on.
const nodeMajor, nodeMinor = 24, 16

// Install puts a release, and Node if need be, in the cache, unless it is there
// already. The installers' output goes to progress.
func Install(version string, progress io.Writer) (Release, error) {
	if !regexp.MustCompile(`^\d+\.\d+\.\d+(-[\w.]+)?$`).MatchString(version) {
		return Release{}, fmt.Errorf("%q is not an exact OpenClaw version, such as %s", version, Supported()[0])
	}
	cache, err := testenv.CacheDir()
	if err != nil {
		return Release{}, err
	}
	dir := releaseDir(cache, version)
	release := Release{Version: version, Program: programIn(dir)}
	err = testenv.WithLock(filepath.Join(cache, "openclaw.lock"), func() error {
		release.Node, err = ensureNode(cache, progress)
		if err == nil && !exists(release.Program) {
			err = Stage(dir, func(staging string) error { return installOpenClaw(release, staging, progress) })
		}
		if err == nil && version == Supported()[0] && !exists(programIn(leanDir(dir))) {
			err = makeLean(dir)
		}
		return err
	})
	return release, err
}

// Stage has fill make a folder beside dir and then renames it, so that an
// interrupted install leaves nothing that looks complete.
func Stage(dir string, fill func(staging string) error) error {
	staging := dir + ".partial"
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := fill(staging); err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Rename(staging, dir)
}

func installOpenClaw(release Release, prefix string, progress io.Writer) error {
	npm := filepath.Join(filepath.Dir(release.Node), "npm")
	if !exists(npm) {
		npm = "npm"
	}
	command := exec.Command(npm, "install", "--global", "--no-audit", "--no-fund", "--prefix", prefix, "openclaw@"+release.Version)
	// OpenClaw's install script tidies the state folder, which must not be the user's own.
	state := filepath.Join(prefix, "scratch-state")
	defer os.RemoveAll(state)
	command.Env = append(os.Environ(), "PATH="+release.Path(), "OPENCLAW_HOME="+state, "OPENCLAW_STATE_DIR="+state,
		"OPENCLAW_CONFIG_PATH="+filepath.Join(state, "openclaw.json"))
	command.Stdout, command.Stderr = progress, progress
	if err := command.Run(); err != nil {
		return fmt.Errorf("cannot install OpenClaw %s with npm: %w", release.Version, err)
	}
	if !exists(programIn(prefix)) {
		return fmt.Errorf("npm installed OpenClaw %s without an openclaw command", release.Version)
	}
	return nil
}

// InstallNode returns a new enough node, which it puts in the cache if there is none.
func InstallNode(progress io.Writer) (node string, err error) {
	cache, err := testenv.CacheDir()
	if err != nil {
		return "", err
	}
	err = testenv.WithLock(filepath.Join(cache, "openclaw.lock"), func() error {
		node, err = ensureNode(cache, progress)
		return err
	})
	return node, err
}

func ensureNode(cache string, progress io.Writer) (string, error) {
	if node := FindNode(cache); node != "" {
		return node, nil
	}
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return "", fmt.Errorf("OpenClaw needs Node %d.%d or newer: put that on PATH, or micromamba, which then fetches it from conda-forge", nodeMajor, nodeMinor)
	}
	dir := filepath.Join(cache, "node")
	err = Stage(dir, func(staging string) error {
		// A conda package has its folder written into it, so micromamba is told the final one.
		command := exec.Command(micromamba, "create", "--yes", "--quiet", "--prefix", staging, "--relocate-prefix", dir,
			"--override-channels", "--channel", "conda-forge", fmt.Sprintf("nodejs>=%d.%d,<%d", nodeMajor, nodeMinor, nodeMajor+1))
		command.Stdout, command.Stderr = progress, progress
		return command.Run()
	})
	if err != nil {
		return "", fmt.Errorf("cannot install Node %d with micromamba: %w", nodeMajor, err)
	}
	if node := FindNode(cache); node != "" {
		return node, nil
	}
	return "", fmt.Errorf("the Node that micromamba put in %s does not run", dir)
}

// FindNode returns a new enough node from PATH or the cache, or "".
func FindNode(cache string) string {
	for _, name := range []string{"node", filepath.Join(cache, "node", "bin", "node")} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		// A version manager's shim would stop working under a scratch HOME, so ask for the real path.
		out, err := exec.Command(path, "-p", "process.version + ' ' + JSON.stringify(process.execPath)").Output()
		if err != nil {
			continue
		}
		var major, minor, patch int
		if _, err := fmt.Sscanf(string(out), "v%d.%d.%d %q", &major, &minor, &patch, &path); err != nil {
			continue
		}
		if major > nodeMajor || major == nodeMajor && minor >= nodeMinor {
			return path
		}
	}
	return ""
}
