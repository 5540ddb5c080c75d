package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// fileVersion is the only format so far. A file that names none has it.
const fileVersion = "1"

const maxFileBytes = 1 << 20

// readFile returns the file's values by flag name.
func readFile(path string) (map[string][]given, error) {
	var content []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings file: %w; check --config and CLAWGUEST_CONFIG", err)
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s: over 1 MiB is too large for a settings file; check --config and CLAWGUEST_CONFIG", path)
	}
	// A file that is meant to set nothing can hold a comment.
	if len(bytes.Trim(content, " \t\r\n\x00\ufeff")) == 0 && isRegular(file) {
		return nil, fmt.Errorf("%s is empty, as a failed upload would leave it; put the settings in it, or just version: 1", path)
	}
	return parseFile(path, content)
}

// readOneKey finds a key's value in the file, or else in its own line, since the rest of the file may be the mistake.
func readOneKey(path, key string) []given {
	// A pipe has been read already, and opening it again could wait for ever.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return nil
	}
	content, _ := os.ReadFile(path)
	for _, text := range append([][]byte{content}, bytes.Split(content, []byte("\n"))...) {
		var values map[string]any
		if !bytes.Contains(text, []byte(key)) || yaml.Unmarshal(text, &values) != nil {
			continue
		}
		if value, ok := values[key].(string); ok {
			return []given{{value: value, from: filepath.Dir(path)}}
		}
	}
	return nil
}

func parseFile(path string, content []byte) (map[string][]given, error) {
	top, err := onlyDocument(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if top == nil {
		return nil, nil
	}
	place := func(node *yaml.Node) string { return fmt.Sprintf("%s:%d", path, node.Line) }
	if top.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s: expected lines of the form key: value, such as restart: on-failure", place(top))
	}
	// The version comes first, because a newer file's keys would only mislead.
	for i := 0; i < len(top.Content); i += 2 {
		if value := resolved(top.Content[i+1]); top.Content[i].Value == "version" && value.Value != fileVersion {
			return nil, fmt.Errorf("%s: this clawguest reads version %s, not %s; upgrade it, or write version: %[2]s", place(value), fileVersion, quoted(value.Value))
		}
	}
	values, lines := map[string][]given{}, map[string]int{}
	for i := 0; i < len(top.Content); i += 2 {
		key := top.Content[i]
		if key.Value == "version" {
			continue
		}
		setting, err := settingOfKey(key.Value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place(key), err)
		}
		if first, twice := lines[setting.Flag]; twice {
			return nil, fmt.Errorf("%s: %s is already set on line %d; keep one of the two", place(key), key.Value, first)
		}
		lines[setting.Flag] = key.Line
		items, err := itemsOf(setting, resolved(top.Content[i+1]))
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", place(key), key.Value, err)
		}
		for _, item := range items {
			values[setting.Flag] = append(values[setting.Flag], given{value: strings.TrimSpace(item.Value), place: place(item) + ": " + key.Value, from: filepath.Dir(path)})
		}
	}
	return values, nil
}

// onlyDocument parses the file's single YAML document. It returns nil for a file with nothing but comments.
func onlyDocument(content []byte) (*yaml.Node, error) {
	var top *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return top, nil
		case err != nil:
			return nil, fmt.Errorf("not valid YAML: %s; save it as UTF-8, indent with spaces, and quote values that hold a colon", strings.TrimPrefix(err.Error(), "yaml: "))
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case top != nil:
			return nil, fmt.Errorf("a second document begins on line %d; remove the --- before it", document.Content[0].Line)
		default:
			top = document.Content[0]
		}
	}
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func itemsOf(setting Setting, node *yaml.Node) ([]*yaml.Node, error) {
	switch {
	case isNull(node) && setting.Plural == "":
		return nil, errors.New("the value is missing; give one, in quotes if it is ~, or remove the line")
	case isNull(node):
		return nil, nil
	case node.Kind == yaml.ScalarNode:
		return []*yaml.Node{node}, nil
	case setting.Plural == "":
		return nil, errors.New("expected one value; write it on the same line, with no brackets")
	}
	if setting.Flag == "label" && node.Kind == yaml.MappingNode {
		return pairsOf(node)
	}
	malformed := fmt.Errorf(`expected a list of %s; write each on a line of its own, after "- "`, setting.Argument)
	if node.Kind != yaml.SequenceNode {
		return nil, malformed
	}
	items := make([]*yaml.Node, len(node.Content))
	for i, item := range node.Content {
		items[i] = resolved(item)
		if items[i].Kind != yaml.ScalarNode || isNull(items[i]) {
			return nil, fmt.Errorf("line %d: %w, in quotes if it holds a colon", item.Line, malformed)
		}
	}
	return items, nil
}

// pairsOf turns a mapping, which is how Kubernetes writes labels, into items of the form KEY=VALUE.
func pairsOf(node *yaml.Node) (items []*yaml.Node, err error) {
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], resolved(node.Content[i+1])
		if value.Kind != yaml.ScalarNode || strings.Contains(key.Value, "=") {
			return nil, fmt.Errorf("line %d: expected one key and one value, such as team: payments", key.Line)
		}
		items = append(items, &yaml.Node{Value: key.Value + "=" + value.Value, Line: key.Line})
	}
	return items, nil
}

// settingOfKey finds the setting for a key. It also accepts the flag's spelling, which is what people try first.
func settingOfKey(key string) (Setting, error) {
	dashed := strings.ReplaceAll(key, "_", "-")
	var nearest string
	least := len(key)/3 + 2
	for _, setting := range All() {
		if dashed == setting.Flag || dashed == setting.Plural && dashed != "" {
			return setting, nil
		}
		if distance := editDistance(strings.ToLower(key), setting.Key()); distance < least {
			nearest, least = setting.Key(), distance
		}
	}
	if nearest != "" {
		return Setting{}, fmt.Errorf("unknown key %s; did you mean %s?", quoted(key), nearest)
	}
	return Setting{}, fmt.Errorf("unknown key %s; the keys are the flags of clawguest run --help", quoted(key))
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// isRegular reports whether file is a regular file, unlike /dev/null, which is a usual way to say "no file".
func isRegular(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}
