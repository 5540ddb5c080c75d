package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/clawguest/clawguest/internal/statefile"
	"github.com/clawguest/clawguest/report"
)

const (
	// maxLine bounds the memory that a damaged line can take.
	maxLine = 1 << 20
	// maxSeq is the largest number that every JSON reader holds exactly.
	maxSeq = 1 << 53
)

// entry is one report as it is stored. Keeping the line keeps any fields that this release does not know.
type entry struct {
	seq  uint64
	line []byte
}

func (e entry) mayBeFailure() bool { return bytes.Contains(e.line, []byte(`"failure"`)) }

type storedReport struct {
	V int `json:"v"`
	report.Report
}

func encodeLine(r report.Report) ([]byte, error) {
	line, err := json.Marshal(storedReport{formatVersion, r})
	if err == nil && len(line) >= maxLine {
		err = fmt.Errorf("it has %d bytes, and the most is %d", len(line), maxLine)
	}
	if err != nil {
		return nil, fmt.Errorf("a %s report was dropped: %w", r.Kind, err)
	}
	return append(line, '\n'), nil
}

func decodeLine(line []byte) (report.Report, error) {
	stored, err := statefile.Decode[storedReport](line, formatVersion)
	if err == nil && (stored.Seq == 0 || stored.Seq > maxSeq) {
		return report.Report{}, statefile.ErrDamaged
	}
	return stored.Report, err
}

// lineStart is how [encodeLine] begins every line.
var lineStart = fmt.Appendf(nil, `{"v":%d,"seq":`, formatVersion)

// identify returns a line's seq and incarnation. It decodes only a line that does not begin as ours do.
func identify(line []byte) (seq uint64, incarnation string, err error) {
	if rest, ok := bytes.CutPrefix(line, lineStart); ok && bytes.HasSuffix(line, []byte("}\n")) {
		digits, rest, _ := bytes.Cut(rest, []byte(`,"incarnation":"`))
		name, _, closed := bytes.Cut(rest, []byte(`"`))
		if seq, err := strconv.ParseUint(string(digits), 10, 53); err == nil && seq > 0 && closed {
			return seq, string(name), nil
		}
	}
	r, err := decodeLine(line)
	return r.Seq, r.Incarnation, err
}

// eachLine calls visit with every finished line of at most maxLine bytes, which visit
// must not keep. It reports whether an unfinished line follows them.
func eachLine(source io.Reader, visit func(line []byte)) (torn bool, err error) {
	reader := bufio.NewReaderSize(source, 32<<10)
	var size int
	var line []byte
	for {
		piece, err := reader.ReadSlice('\n')
		size += len(piece)
		if size <= maxLine {
			line = append(line, piece...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF):
			return size > 0, nil
		case err != nil:
			return false, err
		case size <= maxLine:
			// A power cut can leave zeros in place of the lines before this one.
			if bytes.IndexByte(line, 0) >= 0 {
				line = line[bytes.LastIndexByte(line, 0)+1:]
			}
			visit(line)
		}
		size, line = 0, line[:0]
	}
}
