package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/clawguest/clawguest/report"
)

const (
	// formatVersion is in every line and every file of the journal.
	formatVersion = 1
	// maxLine bounds the memory that a damaged file can take.
	maxLine = 1 << 20
	// maxSeq is the largest number that every JSON reader holds exactly.
	maxSeq = 1 << 53
)

var errDamaged = errors.New("damaged")

// newerError is the version of something that a later release stored.
type newerError int

func (version newerError) Error() string {
	return fmt.Sprintf("a newer clawguest wrote it in format %d, and this one reads format %d; "+
		"upgrade clawguest, or set CLAWGUEST_STATE_DIR to another folder", int(version), formatVersion)
}

func isNewer(err error) bool { return errors.As(err, new(newerError)) }

// versioned is embedded in everything that is stored as JSON.
type versioned struct {
	V int `json:"v"`
}

func (v versioned) version() int { return v.V }

var current = versioned{formatVersion}

// decode gives a newerError, whatever shape the newer format has, or errDamaged.
func decode(data []byte, into interface{ version() int }) error {
	err := json.Unmarshal(data, into)
	if err == nil && into.version() == formatVersion {
		return nil
	}
	var header versioned
	if json.Unmarshal(data, &header) == nil && header.V > formatVersion {
		return newerError(header.V)
	}
	return errDamaged
}

type storedReport struct {
	versioned
	report.Report
}

func encodeLine(r report.Report) ([]byte, error) {
	line, err := json.Marshal(storedReport{current, r})
	if err == nil && len(line) >= maxLine {
		err = fmt.Errorf("it has %d bytes, and the most is %d", len(line), maxLine)
	}
	if err != nil {
		return nil, fmt.Errorf("a %s report was dropped: %w", r.Kind, err)
	}
	return append(line, '\n'), nil
}

func decodeLine(line []byte) (report.Report, error) {
	var stored storedReport
	// A power cut can leave zeros in place of the lines before this one.
	if err := decode(line[bytes.LastIndexByte(line, 0)+1:], &stored); err != nil {
		return report.Report{}, err
	}
	if stored.Seq == 0 || stored.Seq > maxSeq {
		return report.Report{}, errDamaged
	}
	return stored.Report, nil
}

// eachLine calls visit with every finished line of at most maxLine bytes, and its
// offset. It returns the offset at which the unfinished rest begins.
func eachLine(source io.Reader, visit func(line []byte, offset int64)) (int64, error) {
	reader := bufio.NewReader(source)
	var start, size int64
	var line []byte
	for {
		piece, err := reader.ReadSlice('\n')
		if size += int64(len(piece)); size <= maxLine {
			line = append(line, piece...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF):
			return start, nil
		case err != nil:
			return start, err
		case size <= maxLine:
			visit(line, start)
		}
		start, size, line = start+size, 0, line[:0]
	}
}
