package postmortem

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
)

const (
	// maxRecipients leaves room for the text: a post-quantum key adds 1.6 KiB to the file.
	maxRecipients = 10
	// sealsPerHour bounds what a crash loop, or a run of failed turns, sends to the hub.
	sealsPerHour = 6
)

// CheckRecipients returns an error unless one file can be sealed to all of those age public keys.
func CheckRecipients(keys []string) error {
	if len(keys) > maxRecipients {
		return fmt.Errorf("--seal-to has %d keys; give at most %d", len(keys), maxRecipients)
	}
	if len(keys) == 0 {
		return nil
	}
	if _, err := seal("", keys); err != nil {
		return fmt.Errorf("cannot encrypt to the keys of --seal-to: %w; give keys from age-keygen, either all post-quantum or none", err)
	}
	return nil
}

// seal returns text as an age file.
func seal(text string, keys []string) ([]byte, error) {
	recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(keys, "\n")))
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	plain, err := age.Encrypt(&file, recipients...)
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(plain, text)
	err = errors.Join(err, plain.Close())
	return file.Bytes(), err
}

// allowance holds the times of the last hour's seals.
type allowance []time.Time

// take reports whether another may be sealed now, and counts it if so.
func (a *allowance) take(now time.Time) bool {
	*a = slices.DeleteFunc(*a, func(at time.Time) bool { return now.Sub(at) >= time.Hour })
	if len(*a) >= sealsPerHour {
		return false
	}
	*a = append(*a, now)
	return true
}
