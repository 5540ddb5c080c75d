package checkout

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"path/filepath"

	gitbinary "github.com/go-git/go-git/v5/utils/binary"
)

// go-git's decoder holds every entry in memory, and refuses sparse, split and
// unhashed indexes. This one streams, and needs only names and two flags.
// The format is in gitformat-index(5).
const (
	idBytes         = 20
	entryFixedBytes = 40 + idBytes + 2
	entryModeOffset = 24
	flagExtended    = 0x4000
	flagSkipped     = 0x4000 // in the extended flags
	modeGitlink     = 0o160000
	maxNameBytes    = 64 << 10
)

var errBadIndex = errors.New("corrupt index")

type visitEntry func(name []byte, skipped, gitlink bool)

// readIndex visits the entries of an index, and of the shared index that it extends.
func readIndex(path string, visit visitEntry) error {
	shared, err := readIndexFile(path, visit)
	if err != nil || shared == "" {
		return err
	}
	_, err = readIndexFile(filepath.Join(filepath.Dir(path), "sharedindex."+shared), visit)
	return err
}

func readIndexFile(path string, visit visitEntry) (shared string, err error) {
	file, size, err := openPlain(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	// The file ends in a checksum, which git does not verify when it reads.
	return decodeIndex(io.LimitReader(file, size-idBytes), visit)
}

func decodeIndex(body io.Reader, visit visitEntry) (shared string, err error) {
	in := bufio.NewReaderSize(body, maxNameBytes)
	var header [12]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return "", err
	}
	entry := entryDecoder{in: in, version: binary.BigEndian.Uint32(header[4:])}
	if string(header[:4]) != "DIRC" || entry.version < 2 || entry.version > 4 {
		return "", errBadIndex
	}
	for range binary.BigEndian.Uint32(header[8:]) {
		if err := entry.next(visit); err != nil {
			return "", err
		}
	}
	shared, err = decodeExtensions(in)
	if err == nil && shared == "" && entry.metNameless {
		return "", errBadIndex
	}
	return shared, err
}

type entryDecoder struct {
	in      *bufio.Reader
	version uint32
	fixed   [entryFixedBytes + 2]byte
	// name outlives its entry, because version 4 writes each as a change to the last.
	name []byte
	// metNameless says that some entry had no name, which is sound only in a split index.
	metNameless bool
}

func (d *entryDecoder) next(visit visitEntry) error {
	length, skipped := entryFixedBytes, false
	if _, err := io.ReadFull(d.in, d.fixed[:length]); err != nil {
		return err
	}
	if binary.BigEndian.Uint16(d.fixed[length-2:])&flagExtended != 0 {
		if _, err := io.ReadFull(d.in, d.fixed[length:]); err != nil {
			return err
		}
		skipped = binary.BigEndian.Uint16(d.fixed[length:])&flagSkipped != 0
		length += 2
	}
	keep := 0
	if d.version == 4 {
		drop, err := gitbinary.ReadVariableWidthInt(d.in)
		if err != nil || drop < 0 || drop > int64(len(d.name)) {
			return errBadIndex
		}
		keep = len(d.name) - int(drop)
	}
	suffix, err := d.in.ReadSlice(0)
	if errors.Is(err, io.EOF) {
		return err
	}
	if err != nil || keep+len(suffix) > maxNameBytes {
		return errBadIndex
	}
	d.name = append(d.name[:keep], suffix[:len(suffix)-1]...)
	if d.version < 4 {
		if _, err := d.in.Discard(-(length + len(suffix)) & 7); err != nil {
			return err
		}
	}
	// An entry with no name replaces one in the shared index.
	if len(d.name) == 0 {
		d.metNameless = true
	} else {
		visit(d.name, skipped, binary.BigEndian.Uint32(d.fixed[entryModeOffset:]) == modeGitlink)
	}
	return nil
}

func decodeExtensions(in *bufio.Reader) (shared string, err error) {
	for {
		var header [8]byte
		if _, err := io.ReadFull(in, header[:]); errors.Is(err, io.EOF) {
			return shared, nil
		} else if err != nil {
			return "", err
		}
		if string(header[:4]) == "link" {
			if id, _ := in.Peek(idBytes); len(bytes.Trim(id, "\x00")) > 0 {
				shared = hex.EncodeToString(id)
			}
		}
		if _, err := io.CopyN(io.Discard, in, int64(binary.BigEndian.Uint32(header[4:]))); err != nil {
			return "", err
		}
	}
}
