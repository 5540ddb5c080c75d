package wrapper

import (
	"log"
	"os"
	"strconv"
	"strings"
)

// oomBias makes the guest the kernel's last choice of victim, so that it survives
// to report the kill. The zero value changes nothing.
type oomBias struct{ guest, child string }

const oomScoreFile = "/proc/self/oom_score_adj"

func newOOMBias(memoryLimit int64) oomBias {
	text, err := os.ReadFile(oomScoreFile)
	if err != nil {
		log.Printf("cannot read the OOM score: %v", err)
		return oomBias{}
	}
	inherited, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	// A point is a thousandth of the limit. Children get just enough to outweigh the
	// guest: more would put the gateway ahead of its tools, which run at 1000.
	const guestWeight, least, most = 32 << 20, 10, 900
	points := int64(least)
	if memoryLimit > 0 {
		points = min(max(guestWeight*1000/memoryLimit, least), most)
	}
	bias := oomBias{guest: "-999", child: strconv.Itoa(min(max(inherited, 0)+int(points), 1000))}
	if inherited == -1000 || setOOMScore(bias.guest) != nil {
		bias.guest = strconv.Itoa(inherited) // an ordinary user can go no lower
	}
	return bias
}

// asChild takes on a child's score until restore. Setting it after the fork would
// miss whatever the child had started by then.
func (b oomBias) asChild() (restore func()) {
	if b.child == "" {
		return func() {}
	}
	set := func(score string) {
		if err := setOOMScore(score); err != nil {
			log.Printf("cannot set the OOM score: %v", err)
		}
	}
	set(b.child)
	return func() { set(b.guest) }
}

func setOOMScore(score string) error { return os.WriteFile(oomScoreFile, []byte(score), 0) }
