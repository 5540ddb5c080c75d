package wsclient

import "github.com/clawguest/clawguest/internal/jsonscan"

func (t *Tool) readArguments(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "elevated":
			t.Elevated = s.IsTrue()
		case "command":
			t.Command = s.Text(maxCommand)
		default:
			s.Skip()
		}
	})
}

func (t *Tool) readResult(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "content":
			t.Content = s.Sum(func() { t.Opening = readOpening(s) })
		case "details":
			t.readDetails(s)
		default:
			s.Skip()
		}
	})
}

func (t *Tool) readDetails(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "status":
			t.Status = s.Text(maxWord)
		case "error":
			t.Error = s.SummedText(maxText, &t.Checksum)
		case "deniedReason":
			t.Denial = s.Text(maxWord)
		case "reason":
			t.DenialText = s.SummedText(maxText, &t.Checksum)
		case "aggregated":
			s.SummedText(0, &t.Checksum)
		case "exitCode":
			t.ExitCode = int(s.Number())
		default:
			s.Skip()
		}
	})
}
