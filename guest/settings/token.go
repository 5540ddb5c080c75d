package settings

import (
	"errors"
	"fmt"

	"github.com/clawguest/clawguest/guest/uplink"
)

// applyToken gives a guest that nothing names the id that its token was issued for, if the token says.
func (s *Settings) applyToken() (err error) {
	if s.HubToken != "" && s.HubTokenFile != "" {
		return errors.New("CLAWGUEST_HUB_TOKEN and CLAWGUEST_HUB_TOKEN_FILE are both set, here or in the settings file; drop one")
	}
	if id := uplink.IDInToken(s.currentToken()); s.ID == "" && id != "" {
		s.ID, err = guestID(id)
	}
	if err != nil {
		return fmt.Errorf("the pod that the hub's token names: %w", err)
	}
	return nil
}

// HasHubToken reports whether the settings give a token, or a file to read one from.
func (s Settings) HasHubToken() bool { return s.HubToken != "" || s.HubTokenFile != "" }

// currentToken returns "" for a file that cannot be used. [uplink.Target.Validate] says why.
func (s Settings) currentToken() string {
	if s.HubTokenFile == "" {
		return s.HubToken
	}
	token, _ := s.HubTarget(s.ID).ReadToken()
	return token
}
