package checkout

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"sort"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// pack is a pack file with its index. go-git would load the whole index, which
// grows with the repository's history; here it is mapped and searched in place.
type pack struct {
	index   packIndex
	file    *os.File
	scanner *packfile.Scanner
}

var errBadPack = errors.New("corrupt pack")

func openPack(stem string) (*pack, error) {
	indexFile, size, err := openPlain(stem + ".idx")
	if err != nil {
		return nil, err
	}
	defer indexFile.Close()
	p := &pack{}
	p.index, err = syscall.Mmap(int(indexFile.Fd()), 0, int(size), syscall.PROT_READ, syscall.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	if p.index.otherVersion() {
		p.close()
		return nil, errOpaque
	}
	p.file, size, err = openPlain(stem + ".pack")
	if err == nil {
		// The index quotes the pack's last bytes, which shows a truncated pack at once.
		var trailer [idBytes]byte
		_, err = p.file.ReadAt(trailer[:], size-idBytes)
		if err == nil && p.index.valid() && bytes.Equal(trailer[:], p.index.packChecksum()) {
			return p, nil
		}
	}
	p.close()
	return nil, errBadPack
}

func (p *pack) close() {
	_ = syscall.Munmap(p.index) // It fails only for a range that is not mapped.
	p.file.Close()
}

func (p *pack) find(id plumbing.Hash) (int64, bool) { return p.index.find(id) }

// maxDeltaDepth is the longest chain that git writes. It also ends a cycle.
const maxDeltaDepth = 4095

func (p *pack) read(offset int64, depth int) ([]byte, error) {
	if p.scanner == nil {
		p.scanner = packfile.NewScanner(p.file)
	}
	header, err := p.scanner.SeekObjectHeader(offset)
	if err != nil || depth > maxDeltaDepth {
		return nil, errBadPack
	}
	if header.Length > maxObjectBytes {
		return nil, errOpaque
	}
	var content bytes.Buffer
	if _, _, err := p.scanner.NextObject(&content); err != nil {
		return nil, err
	}
	if !header.Type.IsDelta() {
		return content.Bytes(), nil
	}
	if deltaResultSize(content.Bytes()) > maxObjectBytes {
		return nil, errOpaque
	}
	baseOffset, found := header.OffsetReference, true
	if header.Type == plumbing.REFDeltaObject {
		baseOffset, found = p.find(header.Reference)
	}
	if !found {
		return nil, errBadPack
	}
	base, err := p.read(baseOffset, depth+1)
	if err != nil {
		return nil, err
	}
	return packfile.PatchDelta(base, content.Bytes())
}

// deltaResultSize reads the second of the two sizes that begin a delta.
func deltaResultSize(delta []byte) uint64 {
	_, width := binary.Uvarint(delta)
	size, _ := binary.Uvarint(delta[max(width, 0):])
	return size
}

// packIndex is a version 2 index, as in gitformat-pack(5): a fan-out table, then
// sorted ids, checksums, offsets, large offsets and two hashes.
type packIndex []byte

const (
	packIndexMagic = "\xfftOc\x00\x00\x00\x02"
	fanoutStart    = len(packIndexMagic)
	idsStart       = fanoutStart + 256*4
	largeOffset    = 1 << 31
)

// upTo counts the objects whose ids begin with a byte of at most first.
func (x packIndex) upTo(first int) int {
	if first < 0 {
		return 0
	}
	return int(binary.BigEndian.Uint32(x[fanoutStart+4*first:]))
}

// otherVersion reports whether x is long enough to be an index, and is not of version 2.
func (x packIndex) otherVersion() bool {
	return len(x) >= idsStart && string(x[:fanoutStart]) != packIndexMagic
}

func (x packIndex) valid() bool {
	if len(x) < idsStart || string(x[:fanoutStart]) != packIndexMagic {
		return false
	}
	for first := range 256 {
		if x.upTo(first) < x.upTo(first-1) {
			return false
		}
	}
	return len(x) >= idsStart+x.upTo(255)*(idBytes+8)+2*idBytes
}

func (x packIndex) packChecksum() []byte { return x[len(x)-2*idBytes:][:idBytes] }

func (x packIndex) find(id plumbing.Hash) (int64, bool) {
	low, count := x.upTo(int(id[0])-1), x.upTo(255)
	i, found := sort.Find(x.upTo(int(id[0]))-low, func(i int) int {
		return bytes.Compare(id[:], x[idsStart+(low+i)*idBytes:][:idBytes])
	})
	if !found {
		return 0, false
	}
	offsets := x[idsStart+count*(idBytes+4):]
	offset := binary.BigEndian.Uint32(offsets[4*(low+i):])
	if offset < largeOffset {
		return int64(offset), true
	}
	at := 4*count + 8*int(offset-largeOffset)
	if at+8 > len(offsets) {
		return 0, false
	}
	return int64(binary.BigEndian.Uint64(offsets[at:])), true
}
