package policy

import "context"

// withheld says which of the operator's choices are kept out of the config, because
// a gateway did not start with them.
type withheld string

const (
	nothing      withheld = ""
	theFallbacks withheld = "fallbacks"
	everything   withheld = "all"
)

func (w withheld) from(choices Choices) Choices {
	if w != nothing {
		choices.Fallbacks = nil
	}
	if w == everything {
		choices.ModelTimeout = 0
	}
	return choices
}

// flags names what is withheld of those choices.
func (w withheld) flags(choices Choices) string {
	switch {
	case w == theFallbacks:
		return "--fallback"
	case len(choices.Fallbacks) == 0:
		return "--model-timeout"
	default:
		return "--fallback and --model-timeout"
	}
}

// WithholdMore is for a gateway that exited as it started. It has [Policy.BeforeStart]
// leave out the fallbacks, and the next time the model timeout too, and reports whether
// it did. With nothing more to leave out they were not the cause, and are put back.
func (p *Policy) WithholdMore(ctx context.Context) (withholding bool, err error) {
	err = p.locked(ctx, func(s *state) error {
		switch was := s.Withheld; {
		case s.Removed:
			return nil
		case was == nothing && len(s.Choices.Fallbacks) > 0:
			s.Withheld = theFallbacks
		case was != everything && s.Choices.ModelTimeout != 0:
			s.Withheld = everything
		case was == nothing:
			return nil
		default:
			s.Withheld = nothing
		}
		withholding = s.Withheld != nothing
		return p.saveState(s)
	})
	return withholding && err == nil, err
}
