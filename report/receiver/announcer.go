package receiver

import (
	"encoding/json"
	"errors"
	"time"
)

// news is a row of clawguest_news: a status that waits to be announced.
type news struct {
	guest  string
	number int64
	// change is nil if the row is only to be struck off.
	change *Change
	// announced is the guest's headline once this has been given out.
	announced headline
}

// announcer gives out news, in rounds. Of several replicas, one has a round at a time.
type announcer struct {
	*Receiver
	// told strikes off what has been given out. It is kept until that is stored, so that a full disk repeats nothing.
	told []*write
	// hasMore means that the last round found something, so another should follow at once.
	hasMore bool
}

// announce runs until the receiver closes. What is left then is found at the next start, or by another replica.
func (r *Receiver) announce() {
	a := &announcer{Receiver: r}
	for !r.closed() {
		var err error
		if a.hasMore = false; r.shared == nil {
			err = a.round()
		} else {
			err = r.shared.Alone(r.life, "announce", a.round)
		}
		var again <-chan time.Time
		hasNews := r.hasNews
		switch {
		case err != nil:
			again, hasNews = time.After(announceAgainAfter), nil
		case a.hasMore:
			continue
		case r.shared != nil:
			// Another replica may have died in its round.
			again = time.After(announceAgainAfter)
		}
		select {
		case <-hasNews:
		case <-again:
		case <-r.life.Done():
		}
	}
}

func (a *announcer) round() error {
	if err := a.strikeOff(); err != nil {
		return err
	}
	began := time.Now()
	items, err := a.oldestNews()
	for _, item := range items {
		if item.change != nil {
			if err = a.tell(*item.change); err != nil {
				break
			}
		}
		a.told = append(a.told, item.struckOff())
		if a.closed() || time.Since(began) > roundTime {
			break
		}
	}
	if a.hasMore = len(items) > 0; !a.hasMore && err == nil {
		// Another replica has announced what this one could not.
		a.noteAnnounceError(nil, "")
	}
	return errors.Join(err, a.strikeOff())
}

var errEnough = errors.New("the round is full")

// oldestNews returns at most one row for each guest, so that a crash can repeat only a guest's latest announcement.
func (a *announcer) oldestNews() (items []news, err error) {
	var item news
	var body, announced, row []byte
	q := sqlf(`SELECT guest, number, body, announced, record FROM clawguest_news JOIN clawguest_guests ON id = guest ORDER BY number LIMIT $1`, roundNews)
	size, seen := 0, map[string]bool{}
	err = a.store.Query(a.life, q, []any{&item.guest, &item.number, &body, &announced, &row}, func() error {
		if size += len(body); !seen[item.guest] {
			seen[item.guest], items = true, append(items, a.parseNews(item, body, announced, row))
		}
		if size > roundBytes {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return items, nil
}

func (a *announcer) parseNews(item news, body, announced, row []byte) news {
	var change Change
	var rec struct{ Queued headline }
	if err := errors.Join(json.Unmarshal(announced, &item.announced), json.Unmarshal(body, &change.Now), json.Unmarshal(row, &rec)); err != nil {
		a.options.Logger.Error("passing over a change whose row is damaged", "guest", item.guest, "error", err)
		return item
	}
	if was, now := item.announced, headlineOf(change.Now); now != was {
		change.Was, change.WasClass, change.Past = was.Status, was.Class, now != rec.Queued
		item.change, item.announced = &change, now
	}
	return item
}

// tell runs the callbacks.
func (a *announcer) tell(change Change) (err error) {
	if a.options.Announce != nil {
		err = a.options.Announce(change)
	}
	if err == nil && a.options.OnChange != nil {
		a.options.OnChange(change)
	}
	a.noteAnnounceError(err, change.Now.ID)
	return err
}

func (a *announcer) noteAnnounceError(err error, guest string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil && a.announceErr == nil {
		a.options.Logger.Error("cannot announce a change; it is tried again until that works", "guest", guest, "error", err)
	}
	a.announceErr = err
}

// struckOff changes nothing if another replica has struck the row off meanwhile.
func (n news) struckOff() *write {
	announced, _ := json.Marshal(n.announced) // It holds only strings and a bool.
	return &write{
		guest: n.guest,
		guard: sqlf(`UPDATE clawguest_guests SET announced = $1 WHERE id = $2
			AND EXISTS (SELECT 1 FROM clawguest_news WHERE number = $3)`, string(announced), n.guest, n.number),
		rest: []statement{sqlf(`DELETE FROM clawguest_news WHERE number = $1`, n.number)},
	}
}

func (a *announcer) strikeOff() error {
	if len(a.told) == 0 {
		return nil
	}
	if err := a.writer.commit(a.told...); err != nil && !errors.Is(err, errOvertaken) {
		return err
	}
	a.told = nil
	return nil
}
