// Package statefile loads and saves the small JSON files of a state folder. Each is an
// object that gives the version of its format in "version" or "v".
package statefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/clawguest/clawguest/internal/atomicfile"
)

// ErrDamaged is the error for data that is not of the expected format.
var ErrDamaged = errors.New("damaged")

// NewerError is the error for data that a later release stored.
type NewerError struct{ Stored, Known int }

func (e NewerError) Error() string {
	return fmt.Sprintf("a newer clawguest wrote it in format %d, and this one reads format %d; "+
		"upgrade clawguest, or set CLAWGUEST_STATE_DIR to another folder", e.Stored, e.Known)
}

// IsNewer reports whether err is or wraps a [NewerError].
func IsNewer(err error) bool { return errors.As(err, new(NewerError)) }

// Decode parses data of that version. It fails with a [NewerError], whatever shape the newer format has, or with [ErrDamaged].
func Decode[T any](data []byte, version int) (T, error) {
	var zero, decoded T
	var header struct{ Version, V int }
	if json.Unmarshal(data, &header) != nil {
		return zero, ErrDamaged
	}
	switch stored := max(header.Version, header.V); {
	case stored > version:
		return zero, NewerError{stored, version}
	case stored < version || json.Unmarshal(data, &decoded) != nil:
		return zero, ErrDamaged
	default:
		return decoded, nil
	}
}

// Load reads a file of that version. A missing or damaged file gives the zero value and no
// error, since its owner can make it again. With an error the value is zero too.
func Load[T any](path string, version int) (T, error) {
	var zero T
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return zero, nil
	} else if err != nil {
		return zero, err
	}
	stored, err := Decode[T](data, version)
	if IsNewer(err) {
		return zero, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return stored, nil
}

// Save replaces the file with one that only the folder's owner can read. It does not make the folder.
func Save(path string, value any) error { return save(atomicfile.Write, path, value) }

// SaveSynced is [Save] for a file that must outlast a power cut.
func SaveSynced(path string, value any) error { return save(atomicfile.WriteSynced, path, value) }

func save(write func(string, []byte, fs.FileMode) error, path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := write(path, data, 0o600); err != nil {
		return err
	}
	atomicfile.GiveToFolderOwner(path)
	return nil
}
