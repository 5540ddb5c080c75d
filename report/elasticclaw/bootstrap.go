package elasticclaw

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
)

// Models are a workflow's choices for its agent's model, as its author wrote them.
type Models struct {
	// Fallbacks are tried in order when the model fails. Each is provider/model.
	Fallbacks []string
	// Timeout is how long a model may stay silent, such as "5m". The default is two minutes.
	Timeout string
}

// setupError is a failure of the bootstrap that another attempt would only repeat.
type setupError struct{ failure report.Failure }

func (e setupError) Error() string { return e.failure.Message }

// errUnchecked says that the gate gave no verdict.
var errUnchecked = errors.New("check the workspace: clawguest gave no verdict; is it installed?")

// Start checks a claw's repositories, and only then starts its agent. Call it after the clones and
// a checkpoint's restore, and before the bridge. It may be repeated. It needs Options.Workflows.
func (a *Adapter) Start(ctx context.Context, id string, models Models) error {
	if a.options.Workflows == nil {
		return errors.New("cannot start the agent without the adapter's Options.Workflows")
	}
	timeout, err := models.check()
	if err != nil {
		return err
	}
	claw, err := a.options.Claws.Claw(ctx, id)
	if err != nil {
		return err
	}
	if err := a.checkRepositories(ctx, id, claw.Repositories, false); err != nil {
		return err
	}
	c := a.Commands(id)
	for _, step := range [][2]string{
		{"apply the policy", c.applyPolicy(timeout, models.Fallbacks)}, {"start the gateway", c.StartGateway()}, {"check the agent", c.Gate(claw.Repositories...)},
	} {
		output, exitCode, err := a.options.Workflows.Exec(ctx, id, step[1], 2*time.Minute)
		if err != nil {
			return fmt.Errorf("%s: %w", step[0], err)
		}
		if exitCode != 0 {
			return fmt.Errorf("%s failed (exit %d): %s", step[0], exitCode, strings.TrimSpace(output))
		}
	}
	return a.dropEnding(ctx, id, setupEnding)
}

// check returns the timeout, and refuses what no sandbox could use.
func (m Models) check() (time.Duration, error) {
	refuse := func(message, remedy string) (time.Duration, error) {
		return 0, setupError{report.Failure{Class: report.ConfigInvalid, Message: "bootstrap failed: " + message, Remedy: remedy}}
	}
	for _, model := range m.Fallbacks {
		if model == "" || strings.ContainsAny(strings.TrimSpace(model), " ,\t\n") {
			return refuse(fmt.Sprintf("the workflow's fallback %q is not a model's name", model), "List each under fallback_models as provider/model.")
		}
	}
	if m.Timeout == "" {
		return defaultModelTimeout, nil
	}
	timeout, err := time.ParseDuration(strings.TrimSpace(m.Timeout))
	if err != nil || timeout < time.Second {
		return refuse(fmt.Sprintf("the workflow's model_timeout %q is not a time of a second or more", m.Timeout), "Write it with a unit, such as 90s or 5m.")
	}
	return timeout, nil
}

// repositoryStep matches the errors of the hub's own steps that need the repositories.
var repositoryStep = regexp.MustCompile(`^(configure gh token refresh|verify gh auth|verify configured repositories|clone repos|verify cloned repos|workspace readiness)\b`)

// BootstrapFailed takes the error of each failed attempt at a bootstrap. If a repository or the
// workflow's own settings are the cause, it says so in the chat, fails the run, and returns true:
// the hub must then make no more attempts. Otherwise the hub goes on as usual.
func (a *Adapter) BootstrapFailed(ctx context.Context, id string, cause error) (final bool) {
	if a == nil || a.options.Workflows == nil || cause == nil {
		return false
	}
	// The guest may never have reported, and the chat must still hear if the hub gives up.
	a.follow(id)
	if repositoryStep.MatchString(cause.Error()) {
		claw, err := a.options.Claws.Claw(ctx, id)
		if err == nil {
			err = a.checkRepositories(ctx, id, claw.Repositories, true)
		}
		cause = err
	}
	var setup setupError
	if !errors.As(cause, &setup) {
		return false
	}
	failure := setup.failure
	failure.At = time.Now()
	reason := failure.Message + ". " + failure.Remedy
	err := errors.Join(
		a.dropEnding(ctx, id, setupEnding),
		a.saveEnding(ctx, id, setupEnding, ending{By: byAdapter, Reason: reason, failure: &failure}),
		a.options.Claws.Notify(ctx, id, sentences(failure.Message, "The agent was not started", failure.Remedy, triggerAgain)))
	if err != nil {
		a.options.Logger.Error("cannot say why a run has failed", "claw", id, "error", err)
	}
	if err := a.options.Workflows.Fail(ctx, id, reason); err != nil {
		a.options.Logger.Error("cannot fail a run", "claw", id, "error", err)
		return false
	}
	return true
}

// checkRepositories returns a [setupError] if one of the hub's repositories cannot be used. After a
// failure of the hub's own steps it clones what is missing, which gives git's reason for each.
func (a *Adapter) checkRepositories(ctx context.Context, id string, repos []string, hubFailed bool) error {
	if len(repos) == 0 {
		return nil
	}
	var access Access
	var err error
	if hubFailed {
		// One repository that GitHub refuses costs all of them their token, so only the hub can tell which it is.
		access, err = a.options.Workflows.Access(ctx, id)
		if err != nil {
			return err
		}
	}
	faults, err := a.gate(ctx, id, repos, hubFailed && access.HasApp && len(access.Refused) == 0)
	switch {
	case len(access.Refused) > 0:
		faults = map[string]string{}
		for _, repo := range access.Refused {
			faults[repo] = reasonRefused
		}
	case err != nil:
		return err
	case len(faults) > 0 && !hubFailed:
		access, err = a.options.Workflows.Access(ctx, id)
		if err != nil {
			return err
		}
	}
	for repo, reason := range faults {
		if !access.HasApp && reason == "missing" {
			faults[repo] = reasonNoApp
		}
	}
	if !slices.ContainsFunc(repos, func(repo string) bool { return faults[repo] != "" }) {
		return nil
	}
	return setupError{repositoryFailure(repos, faults)}
}

// gate returns the reason for each of those repositories whose check fails.
func (a *Adapter) gate(ctx context.Context, id string, repos []string, clone bool) (map[string]string, error) {
	output, _, err := a.options.Workflows.Exec(ctx, id, a.Commands(id).checkWorkspace(repos, clone), cloneTimeout+time.Minute)
	if err != nil {
		return nil, fmt.Errorf("check the workspace: %w", err)
	}
	for _, line := range slices.Backward(strings.Split(output, "\n")) {
		var verdict struct{ Checks []report.Check }
		if json.Unmarshal([]byte(line), &verdict) != nil || len(verdict.Checks) == 0 {
			continue
		}
		faults := map[string]string{}
		for _, check := range verdict.Checks {
			if repo, isRepo := strings.CutPrefix(check.Name, "repo "); isRepo && check.Result == report.Fail {
				faults[repo] = check.Reason
			}
		}
		return faults, nil
	}
	return nil, errUnchecked
}
