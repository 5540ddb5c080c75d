package json5

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
)

// stringOf makes a string from what stands between the quotes in strict JSON.
func stringOf(body string) (*Value, bool) {
	value := &Value{kind: String, literal: `"` + body + `"`}
	return value, json.Unmarshal([]byte(value.literal), &value.text) == nil
}

// quoted respells only what strict JSON forbids, so that even a lone surrogate survives.
func (p *parser) quoted(quote byte) (*Value, error) {
	var body strings.Builder
	for p.rest() != "" && p.source[p.at] != '\n' && p.source[p.at] != '\r' {
		c := p.source[p.at]
		p.at++
		switch c {
		case quote:
			value, _ := stringOf(body.String())
			return value, nil
		case '\\':
			if err := p.escape(&body); err != nil {
				return nil, err
			}
		default:
			writeStrict(&body, c)
		}
	}
	return nil, p.fail("the string is not closed on its line")
}

func writeStrict(body *strings.Builder, c byte) {
	switch {
	case c == '"':
		body.WriteString(`\"`)
	case c < ' ':
		fmt.Fprintf(body, `\u%04x`, c)
	default:
		body.WriteByte(c)
	}
}

// escape reads what follows a backslash.
func (p *parser) escape(body *strings.Builder) error {
	if p.rest() == "" || p.take("\r\n") || p.take("\n") || p.take("\r") || p.take("\u2028") || p.take("\u2029") {
		return nil
	}
	c := p.source[p.at]
	p.at++
	switch {
	case strings.IndexByte(`"\/bfnrt`, c) >= 0:
		body.Write([]byte{'\\', c})
	case c == 'v':
		writeStrict(body, '\v')
	case c == 'u':
		return p.hexEscape(body, `\u`, 4)
	case c == 'x':
		return p.hexEscape(body, `\u00`, 2)
	case c == '0' && strings.IndexFunc(p.rest(), isDigit) != 0:
		writeStrict(body, 0)
	case isDigit(rune(c)):
		return p.fail("a backslash cannot be followed by a digit")
	default:
		writeStrict(body, c)
	}
	return nil
}

func (p *parser) hexEscape(body *strings.Builder, prefix string, digits int) error {
	if len(p.rest()) < digits || strings.TrimLeftFunc(p.rest()[:digits], isHex) != "" {
		return p.expected(fmt.Sprintf("%d hexadecimal digits", digits))
	}
	body.WriteString(prefix + p.rest()[:digits])
	p.at += digits
	return nil
}

func (p *parser) number() (*Value, error) {
	start, sign := p.at, ""
	if !p.take("+") && p.take("-") {
		sign = "-"
	}
	if strings.HasPrefix(p.rest(), "Infinity") || strings.HasPrefix(p.rest(), "NaN") {
		return nil, p.fail("strict JSON has no Infinity or NaN")
	}
	if p.take("0x") || p.take("0X") {
		n, ok := new(big.Int).SetString(p.takeWhile(isHex), 16)
		if !ok {
			return nil, p.expected("a hexadecimal digit")
		}
		return &Value{kind: Number, literal: sign + n.String()}, nil
	}
	digits := p.takeWhile(isDigit)
	if p.take(".") {
		digits = strings.TrimSuffix(digits+"."+p.takeWhile(isDigit), ".")
	}
	if digits == "" {
		p.at = start
		return nil, p.expected("a value")
	}
	if digits[0] == '.' {
		digits = "0" + digits
	}
	exponent := p.takeWhile(func(r rune) bool { return isDigit(r) || strings.ContainsRune("eE+-", r) })
	literal := sign + digits + exponent
	if !json.Valid([]byte(literal)) {
		p.at = start
		return nil, p.fail("the number is malformed")
	}
	return &Value{kind: Number, literal: literal}, nil
}
