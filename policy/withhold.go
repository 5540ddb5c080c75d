package policy

import "context"

// withheld says which of the operator's choices are kept out of the config, because
// a gateway did not start with them.
type withheld string

const (
	withheldNone      withheld = ""
	withheldFallbacks withheld = "fallbacks"
	withheldAll       withheld = "all"
)

func (w withheld) from(choices Choices) Choices {
	if w != withheldNone {
		choices.Fallbacks = nil
	}
	if w == withheldAll {
		choices.ModelTimeout = 0
	}
	return choices
}

// flags names what is withheld of those choices.
func (w withheld) flags(choices Choices) string {
	switch {
	case w == withheldFallbacks:
		return "--fallback"
	case len(choices.Fallbacks) == 0:
		return "--model-timeout"
	default:
		return "--fallback and --model-timeout"
	}
}

// WithholdMore makes [Policy.BeforeStart] leave more of the choices out of the config, for a
// gateway that exited as it started: first the fallbacks, then the model timeout too. It reports
// whether it did. If nothing is left to leave out, the choices were not the cause, and are put back.
func (p *Policy) WithholdMore(ctx context.Context) (withholding bool, err error) {
	err = p.locked(ctx, func(s *state) error {
		switch was := s.Withheld; {
		case s.Removed:
			return nil
		case was == withheldNone && len(s.Choices.Fallbacks) > 0:
			s.Withheld = withheldFallbacks
		case was != withheldAll && s.Choices.ModelTimeout != 0:
			s.Withheld = withheldAll
		case was == withheldNone:
			return nil
		default:
			s.Withheld = withheldNone
		}
		withholding = s.Withheld != withheldNone
		return p.saveState(s)
	})
	return withholding && err == nil, err
}
