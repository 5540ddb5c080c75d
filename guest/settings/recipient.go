package settings

import (
	"errors"
	"strings"

	"filippo.io/age"
)

// ageRecipient takes one age public key. No error repeats the value, which may be the secret key.
func ageRecipient(value string) (string, error) {
	const cure = "give the public key, which starts with age1 and which age-keygen -y prints"
	value = strings.TrimSpace(value)
	switch upper := strings.ToUpper(value); {
	case strings.Contains(upper, "AGE-SECRET-KEY-"), strings.Contains(upper, "PRIVATE KEY"):
		return "", errors.New("that is a secret key, which must stay out of the sandbox; make a new one, and " + cure)
	case strings.HasPrefix(value, "ssh-"):
		return "", errors.New("an SSH key cannot be used; make a key with age-keygen, and " + cure)
	case !strings.HasPrefix(value, "age1"):
		return "", errors.New("the value is not an age public key; " + cure)
	}
	if recipients, err := age.ParseRecipients(strings.NewReader(value)); err != nil || len(recipients) != 1 {
		return "", errors.New("the key is mistyped, cut short, or one that needs a plugin; " + cure)
	}
	return value, nil
}
