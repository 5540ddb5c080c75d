package checkout

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/clawguest/clawguest/internal/homedir"
)

// InProcess reads checkouts without starting a process.
type InProcess struct {
	// Environ leads to the user's git config.
	Environ Environ
}

// Read gathers the facts about the checkout in dir. Its only error is ctx's.
func (p InProcess) Read(ctx context.Context, dir string) (Facts, error) {
	l, refusal := locate(dir)
	if refusal != Healthy {
		return Facts{refusal: refusal}, nil
	}
	user, complete := userConfig(p.Environ)
	if complete && !p.trusts(l, user) {
		return Facts{refusal: WrongOwner}, nil
	}
	local, err := loadConfig(p.Environ.Get("HOME"), l.common("config"), l.own("config.worktree"))
	if err != nil {
		return Facts{refusal: refusalFor(err, Healthy), opaqueConfig: true}, nil
	}
	if refusal := l.checkWorkTree(local); refusal != Healthy {
		return Facts{refusal: refusal}, nil
	}
	settings := slices.Concat(user, local)
	facts := Facts{origins: settings.origins(), opaqueStore: !knownFormat(local), Lock: l.lock()}
	if facts.opaqueStore {
		return facts, nil
	}
	ref, commit, err := l.resolveHead()
	switch {
	case errors.Is(err, errBadHead):
		return Facts{refusal: NotACheckout}, nil
	case errors.Is(err, fs.ErrNotExist):
		facts.head, facts.hasPacks = settings.unbornHead(ref, l.anyRef()), l.hasPacks()
	case err == nil:
		l.readObjects(ctx, commit, settings.partial(), &facts)
	}
	t := newTally(l)
	t.index.corrupt = t.index.exists && readIndex(l.own("index"), t.add) != nil
	facts.index, facts.AbsentSubmodules = t.index, t.absentSubmodules()
	return facts, ctx.Err()
}

// trusts reports whether git would accept the checkout's owner, by its safe.directory rule.
func (p InProcess) trusts(l layout, user config) bool {
	foreign := func(path string) bool {
		info, err := os.Lstat(path)
		if err != nil {
			return false
		}
		owner := int(info.Sys().(*syscall.Stat_t).Uid)
		viaSudo := os.Geteuid() == 0 && p.Environ.Get("SUDO_UID") == strconv.Itoa(owner)
		return owner != os.Geteuid() && !viaSudo
	}
	if !slices.ContainsFunc([]string{l.dir, filepath.Join(l.dir, ".git"), l.gitDir}, foreign) {
		return true
	}
	safe := false
	for _, entry := range user.each("safe", "directory") {
		path := homedir.Expand(entry, p.Environ.Get("HOME"))
		above, wild := strings.CutSuffix(path, "*")
		// An empty entry cancels those before it.
		safe = entry != "" && (safe || follow("/", path) == l.dir || wild && strings.HasPrefix(l.dir, above))
	}
	return safe
}

// checkWorkTree refuses a git folder whose files are elsewhere or nowhere. A linked
// worktree ignores both settings, which describe the main checkout.
func (l layout) checkWorkTree(local config) Verdict {
	if l.gitDir != l.commonDir {
		return Healthy
	}
	bare, workTree := local.last("core", "bare"), local.last("core", "worktree")
	if bare != "" && !isFalse(bare) || workTree != "" && follow(l.gitDir, workTree) != l.dir {
		return NotACheckout
	}
	return Healthy
}

// knownFormat reports whether objects and refs are stored as this reader expects.
func knownFormat(local config) bool {
	harmless := []string{"noop", "worktreeconfig", "relativeworktrees", "partialclone", "preciousobjects"}
	for _, s := range local {
		usual := s.name == "objectformat" && s.value == "sha1" || s.name == "refstorage" && s.value == "files"
		if s.section == "extensions" && !usual && !slices.Contains(harmless, s.name) {
			return false
		}
	}
	return slices.Contains([]string{"", "0", "1"}, local.last("core", "repositoryformatversion"))
}

var (
	errBadHead = errors.New("HEAD is neither a ref nor an id")
	errBadRef  = errors.New("broken ref")
)

// maxSymbolicRefs is git's own limit.
const maxSymbolicRefs = 5

// resolveHead follows HEAD to a commit id. With fs.ErrNotExist, ref is the unborn branch.
func (l layout) resolveHead() (ref string, commit plumbing.Hash, err error) {
	value, _ := readLine(l.own("HEAD"))
	if target, err := os.Readlink(l.own("HEAD")); err == nil {
		value = "ref: " + target
	}
	for range maxSymbolicRefs {
		target, symbolic := strings.CutPrefix(value, "ref:")
		target = strings.TrimSpace(target)
		switch {
		case !symbolic && plumbing.IsHash(target):
			return ref, plumbing.NewHash(target), nil
		case symbolic && strings.HasPrefix(target, "refs/") && filepath.IsLocal(target):
			ref = target
		case ref == "":
			return "", commit, errBadHead
		default:
			return ref, commit, errBadRef
		}
		value, err = l.readRef(ref)
		if err != nil {
			return ref, commit, err
		}
	}
	return ref, commit, errBadRef
}

func (l layout) readRef(ref string) (string, error) {
	value, err := readLine(l.common(ref))
	if err == nil {
		return value, nil
	}
	// The folder of a deleted branch "a/b" may stand where a packed "a" would be.
	if info, statErr := os.Stat(l.common(ref)); statErr == nil && !info.IsDir() {
		return "", errBadRef
	}
	if id := l.findPacked(func(name string) bool { return name == ref }); id != "" {
		return id, nil
	}
	return "", fs.ErrNotExist
}

func (l layout) findPacked(wanted func(ref string) bool) (id string) {
	file, _, err := openPlain(l.common("packed-refs"))
	if err != nil {
		return ""
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if id, ref, ok := strings.Cut(lines.Text(), " "); ok && id != "#" && wanted(ref) {
			return id
		}
	}
	return ""
}

func (l layout) anyRef() (found bool) {
	// The walk's errors are folders that vanished or cannot be read, which hold no ref that git would see.
	_ = filepath.WalkDir(l.common("refs"), func(_ string, entry fs.DirEntry, err error) error {
		found = err == nil && !entry.IsDir()
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found || l.findPacked(func(string) bool { return true }) != ""
}
