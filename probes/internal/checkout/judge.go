// Package checkout tells a usable git checkout from a broken one. Two readers
// gather [Facts], one through the agent's git and one in this process, and
// [Facts.Judge] alone decides what they mean. Neither reader writes to a checkout,
// runs a program that it names, or uses the network.
package checkout

import "slices"

// Verdict is what is wrong with a checkout, if anything.
type Verdict int

// The verdicts. Those after SubmodulesAbsent leave the checkout unusable.
const (
	Healthy Verdict = iota
	// NoCommitsYet is a finished clone of an empty repository, or a new orphan branch.
	NoCommitsYet
	// Unverified is a layout that the in-process reader cannot parse.
	Unverified
	// LFSPointers is a checkout that has the pointers of Git LFS in place of some files.
	LFSPointers
	SubmodulesAbsent

	Missing
	EmptyFolder
	NotACheckout
	Unreadable
	WrongOwner
	Damaged
	GitTooOld
	NoOrigin
	WrongOrigin
	NoCommit
	Locked
	IndexCorrupt
	Incomplete
	ObjectsMissing
)

// Facts are what a reader saw. A reader stops once the rest cannot matter.
type Facts struct {
	// Lock is the path of the index.lock that was there, if one was.
	Lock string
	// AbsentSubmodules counts the declared submodules that are not checked out.
	AbsentSubmodules int

	// refusal is why the folder did not open as a checkout, or Healthy.
	refusal Verdict
	// opaqueConfig and opaqueStore mark what the in-process reader could not parse.
	opaqueConfig, opaqueStore bool
	// panicked is the value of a panic that the in-process reader recovered from.
	panicked any
	// origins may hold credentials, and so never leave the package.
	origins        []string
	head           head
	index          index
	objectsMissing bool
	// hasPacks says that something was once fetched.
	hasPacks bool
}

type head struct {
	// resolved says that HEAD leads to a tree that can be read.
	resolved, emptyTree, sha1 bool
	// unborn says that HEAD names a branch that does not exist.
	unborn bool
	// tracked and anyTracked say that HEAD's branch, and any branch, has an upstream.
	tracked, anyTracked bool
	anyRef              bool
}

type index struct {
	exists, corrupt bool
	entries         int
	// expectsFiles says that some entry belongs in the work tree, and foundFile that one is there.
	expectsFiles, foundFile bool
	// bareFolder says that the folder holds nothing but .git.
	bareFolder  bool
	lfsPointers bool
}

// Judge returns the first thing wrong with a checkout whose origin should be want.
func (f *Facts) Judge(want Remote) Verdict {
	switch {
	case f.refusal != Healthy:
		return f.refusal
	case f.opaqueConfig:
		return Unverified
	case len(f.origins) == 0:
		return NoOrigin
	case !slices.ContainsFunc(f.origins, want.Matches):
		return WrongOrigin
	case !f.opaqueStore && !f.head.resolved && !f.validUnborn():
		return NoCommit
	case f.index.corrupt:
		return IndexCorrupt
	case f.head.resolved && f.filesAbsent():
		// Ahead of the lock, because deleting the lock of a killed clone cures nothing.
		return Incomplete
	case f.Lock != "":
		return Locked
	case f.objectsMissing:
		return ObjectsMissing
	case f.opaqueStore:
		return Unverified
	case f.AbsentSubmodules > 0:
		return SubmodulesAbsent
	case f.index.lfsPointers:
		return LFSPointers
	case !f.head.resolved:
		return NoCommitsYet
	default:
		return Healthy
	}
}

// validUnborn reports whether HEAD's branch has no commit for a good reason, rather than
// because of `git init`, a killed fetch or a lost ref. Only a finished clone gives a branch an upstream, and only
// a checkout writes an index.
func (f *Facts) validUnborn() bool {
	emptyRemote := f.head.anyTracked && !f.head.anyRef && !f.hasPacks
	orphan := f.head.anyRef && !f.head.tracked && f.index.exists
	return f.head.unborn && (emptyRemote || orphan)
}

// filesAbsent reports whether the checkout never finished or was wiped. A dirty one does not count.
func (f *Facts) filesAbsent() bool {
	switch {
	case f.head.emptyTree:
		return false
	case !f.index.exists:
		return true
	case f.index.entries == 0:
		return f.index.bareFolder
	default:
		return f.index.expectsFiles && !f.index.foundFile
	}
}
