package elasticclaw

import (
	"slices"
	"strings"

	"github.com/clawguest/clawguest/report"
)

// The reasons that only the hub can know. The others are the gate's.
const (
	reasonNoApp   = "no_github_app"
	reasonRefused = "github_app_refused"
)

const triggerAgain = "Then trigger the workflow again."

// repositoryFault is what is wrong with a repository, and what the hub's operator can do.
type repositoryFault struct{ what, remedy string }

var (
	unreachable = repositoryFault{"cannot be reached from the sandbox, or the connection broke while it was cloned",
		"Check GitHub's status, and that sandboxes may reach github.com."}
	halfCloned = repositoryFault{"is only partly cloned",
		"Check that it can be cloned in two minutes, and that the sandbox has the disk and memory for it."}
	unusable = repositoryFault{"has no usable checkout in the sandbox",
		"Check that the workspace's image and files put nothing in its folder."}
)

var repositoryFaults = map[string]repositoryFault{
	reasonNoApp: {"cannot be cloned, because the hub has no GitHub credentials for this workspace",
		"Add a GitHub App in the workspace's settings, and install it on the repository."},
	reasonRefused: {"cannot be reached: GitHub gives the hub's App no token for it",
		"Check the name in the workspace's repositories, that the GitHub App is installed on it, and that the App's key is valid."},
	"repository_not_found": {"was not found on GitHub",
		"Check the name in the workspace's repositories, and that the GitHub App is installed on it."},
	"credentials_rejected": {"cannot be cloned, because GitHub rejects the App's token",
		"Check that the GitHub App is not suspended, and may read the repository's contents."},
	"credentials_missing": {"cannot be cloned, because the sandbox got no GitHub token from the hub",
		"Check the workspace's GitHub App, and that sandboxes can reach the hub's address."},
	"missing":       {"is missing from the sandbox", "Check the workspace's repositories, and the hub's access to them."},
	"disk":          {"does not fit on the sandbox's disk, or cannot be written there", "Give the workspace a larger disk."},
	"path_conflict": {"needs the same folder as another of the workspace's repositories", "Keep only one repository of that name in the workspace."},
	"wrong_origin":  {"has another repository in its folder", "Keep only one repository of that name in the workspace and its image."},
	"network":       unreachable,
	"clone_failed":  halfCloned, "clone_timed_out": halfCloned, "no_commit": halfCloned, "checkout_incomplete": halfCloned,
	"objects_missing": halfCloned, "locked": halfCloned,
}

// repositoryFailure words the faults of repos, which is the hub's list. A guest's reason only chooses the wording.
func repositoryFailure(repos []string, reasons map[string]string) report.Failure {
	var order []repositoryFault
	names := map[repositoryFault][]string{}
	for _, repo := range repos {
		fault, known := repositoryFaults[reasons[repo]]
		switch {
		case reasons[repo] == "":
			continue
		case !known:
			fault = unusable
		}
		if names[fault] == nil {
			order = append(order, fault)
		}
		names[fault] = append(names[fault], repo)
	}
	var clauses, remedies []string
	for _, fault := range order {
		subject := "repository " + names[fault][0]
		if len(names[fault]) > 1 {
			subject = "each of the repositories " + strings.Join(names[fault], ", ")
		}
		clauses, remedies = append(clauses, subject+" "+fault.what), append(remedies, fault.remedy)
	}
	return report.Failure{
		Class: report.WorkspaceIncomplete, Message: "workspace incomplete: " + strings.Join(clauses, "; "), Remedy: strings.Join(slices.Compact(remedies), " "),
	}
}
