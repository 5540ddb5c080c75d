package operator

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAnErrorStaysShortAndKeepsItsCure(t *testing.T) {
	for quoted, isWhole := range map[string]bool{"yesterday": true, strings.Repeat("é", 100_000): false, "x" + strings.Repeat("é", 100_000): false} {
		response := httptest.NewRecorder()
		new(API).Serve(func(http.ResponseWriter, *http.Request) error {
			return Errorf(http.StatusBadRequest, "cannot read %s; send a time", quoted)
		})(response, httptest.NewRequest(http.MethodGet, "/", nil))
		var answer struct{ Error string }
		if err := json.Unmarshal(response.Body.Bytes(), &answer); err != nil {
			t.Fatal(err)
		}
		got := answer.Error
		hasEnds := strings.HasPrefix(got, "cannot read ") && strings.HasSuffix(got, "; send a time")
		if len(got) > 500 || !hasEnds || strings.Contains(got, quoted) != isWhole || strings.ContainsRune(got, utf8.RuneError) {
			t.Errorf("an error that quotes %d bytes is %.600q", len(quoted), got)
		}
	}
}
