package catalog

import (
	"cmp"
	"slices"

	"github.com/clawguest/clawguest/report"
)

// workspaceCause begins the sentence with the words that ElasticClaw classifies on.
func workspaceCause(id, reason, sentence, remedy string) Cause {
	return cause(Cause{ID: id, Class: report.WorkspaceIncomplete, Reason: reason, Sentence: "workspace incomplete: " + sentence, Remedy: remedy})
}

const cloneAfresh = "Move the folder aside and clone the repository again."

// What is wrong with a checkout. {name} is the repository and {other} its folder.
var (
	RepoMissing = workspaceCause("repo_missing", "missing", "repository {name} is missing",
		"Clone it into {other}, or pass --clone.")
	RepoFolderEmpty = workspaceCause("repo_folder_empty", "not_a_checkout", "the folder of repository {name} is empty",
		"Clone it into {other}, or pass --clone.")
	RepoNotACheckout = workspaceCause("repo_not_a_checkout", "not_a_checkout", "the folder of repository {name} is not a git checkout", cloneAfresh)
	RepoUnreadable   = workspaceCause("repo_unreadable", "unreadable", "repository {name} cannot be read by this user",
		"Give the agent's user access to {other} and everything in it.")
	RepoWrongOwner = workspaceCause("repo_wrong_owner", "wrong_owner", "repository {name} belongs to another user, so git refuses it",
		"Change its owner to the agent's user, or add it to git's safe.directory.")
	RepoDamaged = workspaceCause("repo_damaged", "damaged", "git cannot open repository {name}",
		"Its .git is damaged, or its git config does not parse. Correct the step that makes {other}, or clone it again.")
	RepoGitTooOld = workspaceCause("repo_git_too_old", "git_too_old", "repository {name} has a format that the installed git does not know",
		"Install a newer git, or clone it again with this one.")
	RepoNoOrigin = workspaceCause("repo_no_origin", "wrong_origin", "the checkout of repository {name} has no origin",
		"Add the origin with git remote add, or clone it again.")
	RepoWrongOrigin = workspaceCause("repo_wrong_origin", "wrong_origin", "the folder of repository {name} holds a checkout of another repository",
		"Correct its origin with git remote set-url, or name another folder with =PATH.")
	RepoNoCommit = workspaceCause("repo_no_commit", "no_commit", "repository {name} has no readable commit checked out",
		"If a clone is still running, pass --wait. Otherwise move the folder aside and clone it again.")
	RepoLocked = workspaceCause("repo_locked", "locked", "repository {name} is locked by an index.lock that does not go away",
		"If no git is running there, delete index.lock from its git folder.")
	RepoIndexCorrupt = workspaceCause("repo_index_corrupt", "index_corrupt", "the index of repository {name} is corrupt",
		"Delete the index from its git folder and run git reset, which keeps your files.")
	RepoCheckoutIncomplete = workspaceCause("repo_checkout_incomplete", "checkout_incomplete", "the files of repository {name} are not checked out",
		"If a clone is still running, pass --wait. Otherwise move the folder aside and clone it again.")
	RepoObjectsMissing   = workspaceCause("repo_objects_missing", "objects_missing", "repository {name} lacks objects of its current commit", cloneAfresh)
	RepoSubmoduleMissing = workspaceCause("repo_submodule_missing", "submodule_missing", "repository {name} has submodules that are not checked out ({count})", initSubmodules)
	RepoTimedOut         = workspaceCause("repo_timed_out", "timed_out", "the check of repository {name} did not finish in {duration}",
		"Check the file system that holds {other}. If it is only slow, raise --gate-timeout.")
	// RepoPathConflict has the other repository in {other}.
	RepoPathConflict = workspaceCause("repo_path_conflict", "path_conflict", "repositories {name} and {other} map to the same folder",
		"Give one of them a folder of its own with =PATH.")
)

const initSubmodules = "Run git submodule update --init --recursive in {other}."

// Checkouts that pass, with or without a warning.
var (
	RepoSubmoduleAbsent = warning(Warning{Code: "submodule_missing",
		Sentence: "repository {name} has submodules that are not checked out ({count})", Remedy: initSubmodules})
	RepoLFSPointers = warning(Warning{Code: "lfs_pointers",
		Sentence: "repository {name} has Git LFS pointers in place of some of its files",
		Remedy:   "Install git-lfs in the image, and have the sandbox's start-up run git lfs install and git lfs pull in {other}."})
	RepoUnverified = warning(Warning{Code: "unverified",
		Sentence: "repository {name} has a layout that only git can verify", Remedy: "Run clawguest gate with git on the PATH."})
	RepoReady       = phrase("checked out in {other}")
	RepoReadyEmpty  = phrase("checked out in {other}, with no commits yet")
	RepoReadyCloned = phrase("cloned into {other}")
)

// Why --clone could not clone repository {name} into folder {other}.
var (
	CloneCredentialsMissing = workspaceCause("clone_credentials_missing", "credentials_missing", "repository {name} needs credentials, and git has none for it",
		"Set up a git credential helper for its host, and check the repository's name.")
	CloneCredentialsRejected = workspaceCause("clone_credentials_rejected", "credentials_rejected", "the host of repository {name} rejected git's credentials",
		"Renew the credentials, and check that they may read this repository.")
	CloneNotFound = workspaceCause("clone_not_found", "repository_not_found", "repository {name} was not found on its host",
		"Check its name. Hosts also say this of a private repository that the credentials may not read.")
	CloneNetwork = workspaceCause("clone_network", "network", "repository {name} could not be fetched over the network",
		"Check that the sandbox can reach its host, and trusts that host's certificate or SSH key.")
	CloneDisk = workspaceCause("clone_disk", "disk", "the disk has no room for repository {name}",
		"Delete files in the sandbox, or use one with a larger disk.")
	CloneCannotWrite = workspaceCause("clone_cannot_write", "disk", "repository {name} cannot be written to its folder",
		"Let the agent's user create and rename folders beside {other}.")
	CloneTimedOut = workspaceCause("clone_timed_out", "clone_timed_out", "repository {name} was still being cloned after {duration}",
		"Check the network, or raise --clone-timeout.")
	CloneNeedsGit = workspaceCause("clone_needs_git", "git_missing", "repository {name} cannot be cloned without git",
		"Install git in the image, on the PATH that the agent gets.")
	CloneInterrupted = workspaceCause("clone_interrupted", "clone_failed", "git was killed, or could not run, while cloning repository {name}",
		"Check the sandbox's memory and process limits and that git runs, then try again.")
	CloneFailed = workspaceCause("clone_failed", "clone_failed", "git could not clone repository {name}",
		"Clone it from any machine with the same image and credentials, where git will say why.")
)

// The verdicts on required file {name}.
var (
	FileMissing = workspaceCause("file_missing", "missing", "file {name} is missing",
		"Put it in the workspace. If it is still being staged, pass --wait.")
	FileUnreadable = workspaceCause("file_unreadable", "unreadable", "file {name} cannot be read by this user",
		"Give the agent's user access to it.")
	FileWrongKind = workspaceCause("file_wrong_kind", "not_a_file", "{name} is not a regular file",
		"Put a file there. To require a folder, end its name with a slash.")
	FileNotAFolder = workspaceCause("file_not_a_folder", "not_a_folder", "{name} is not a folder",
		"Put a folder there. To require a file, leave out the final slash.")
	FileTimedOut = workspaceCause("file_timed_out", "timed_out", "the check of file {name} did not finish in {duration}",
		"Check the file system that holds it.")
	FileEmpty   = warning(Warning{Code: "file_empty", Sentence: "file {name} is empty", Remedy: "Check the step that stages it."})
	FilePresent = phrase("present")
)

// What the gate of a run is taking long over.
var (
	// GateWaiting has the check in {name}, and the reason why it fails so far in {other}.
	GateWaiting = warning(Warning{Code: "waiting", Sentence: "waiting for {name}: {other}",
		Remedy: "If it should be there by now, check the step that stages it."})
	GateCloning = warning(Warning{Code: "waiting", Sentence: "cloning repository {name}"})
)

// RankedFailures lists the findings that failed, highest first, and otherwise in their order.
func RankedFailures(findings []Finding) []Finding {
	classes := report.Classes()
	rank := func(f Finding) uint {
		// An unknown class, at -1, comes last.
		return uint(slices.IndexFunc(classes, func(info report.ClassInfo) bool { return info.Class == f.Failure.Class }))
	}
	failed := slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Failure == nil })
	slices.SortStableFunc(failed, func(a, b Finding) int { return cmp.Compare(rank(a), rank(b)) })
	return failed
}
