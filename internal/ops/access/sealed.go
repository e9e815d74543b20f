package access

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"
)

// SealedPath is where an instance accepts the requests that a Seal has encrypted.
const SealedPath = "/api/sealed"

const (
	maxQuestionBytes = 1 << 20
	// MaxAnswerBytes bounds what is read of an instance's answer.
	MaxAnswerBytes = 256 << 20
	// pbkdf2Rounds slows down guesses at a weak token by someone who has captured an encrypted request.
	pbkdf2Rounds = 20_000
	// asQuestion is the additional data that authenticates a question. An answer is authenticated with its encrypted
	// question instead, so it can pass neither for a question nor for the answer to another one.
	asQuestion = "question"
)

// Seal encrypts a GET request and its reply with the token.
//
// Whoever listens at an instance's address need not be the instance: any local user can take the port of one
// that died, and member ids are no secret. A handshake before sending the token would not do, as the
// impostor could relay it to a living instance. From a sealed question it learns neither the token nor
// the key that was asked for, and it can neither read an answer nor make one up.
//
// A question is a path and query. An answer is a status of two bytes, and a body. Both use AES-256-GCM.
type Seal struct{ cipher func() (cipher.AEAD, error) }

// NewSeal derives the key only when it is first used, because that is slow on purpose.
func NewSeal(token string) *Seal {
	return &Seal{sync.OnceValues(func() (cipher.AEAD, error) {
		key, err := pbkdf2.Key(sha256.New, token, []byte("eosproc sealed questions"), pbkdf2Rounds, 32)
		if err != nil {
			return nil, err
		}
		block, err := aes.NewCipher(key)
		if err != nil {
			return nil, err
		}
		return cipher.NewGCMWithRandomNonce(block)
	})}
}

// Do encrypts and sends a GET request, and returns the decrypted reply.
func (s *Seal) Do(client *http.Client, request *http.Request) (*http.Response, error) {
	aead, err := s.cipher()
	if err != nil {
		return nil, err
	}
	question := aead.Seal(nil, nil, []byte(request.URL.RequestURI()), []byte(asQuestion))
	address := url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: SealedPath}
	post, err := http.NewRequestWithContext(request.Context(), http.MethodPost, address.String(), bytes.NewReader(question))
	if err != nil {
		return nil, err
	}
	response, err := client.Do(post)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return nil, errors.New("it has another token; give the instances and this command the same " + TokenVariable)
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return nil, errors.New("it does not accept encrypted requests, so it may be an older release")
	}
	sealed, err := io.ReadAll(io.LimitReader(response.Body, MaxAnswerBytes))
	if err != nil {
		return nil, err
	}
	answer, err := aead.Open(sealed[:0], nil, sealed, question)
	if err != nil || len(answer) < 2 {
		return nil, errors.New("another process answers at its address")
	}
	return &http.Response{StatusCode: int(binary.BigEndian.Uint16(answer)), Body: io.NopCloser(bytes.NewReader(answer[2:]))}, nil
}

// Unseal serves SealedPath. It decrypts each question, and hands it to next as a request that g admits.
func (g *Guard) Unseal(next http.Handler) http.HandlerFunc {
	if g.open {
		return http.NotFound
	}
	return func(w http.ResponseWriter, r *http.Request) {
		aead, err := g.seal.cipher()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		sealed, readErr := io.ReadAll(http.MaxBytesReader(w, r.Body, maxQuestionBytes))
		question, err := aead.Open(nil, nil, sealed, []byte(asQuestion))
		if readErr != nil || err != nil {
			deny(w, "The request is not encrypted with this instance's token.")
			return
		}
		request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, string(question), nil)
		if err != nil {
			http.Error(w, "The encrypted request does not hold a URL.", http.StatusBadRequest)
			return
		}
		request.Header.Set("Authorization", "Bearer "+g.pass)
		answer := &answerWriter{header: http.Header{}, encoded: binary.BigEndian.AppendUint16(nil, http.StatusOK)}
		next.ServeHTTP(answer, request)
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(aead.Seal(answer.encoded[:0], nil, answer.encoded, sealed))
	}
}

// answerWriter collects a reply's status and body.
type answerWriter struct {
	header  http.Header
	encoded []byte
}

func (a *answerWriter) Header() http.Header    { return a.header }
func (a *answerWriter) WriteHeader(status int) { binary.BigEndian.PutUint16(a.encoded, uint16(status)) }

func (a *answerWriter) Write(p []byte) (int, error) {
	a.encoded = append(a.encoded, p...)
	return len(p), nil
}
