package settings

func ageRecipient(value string) (string, error) { return text(value) }
