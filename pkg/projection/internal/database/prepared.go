package database

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// preparedSet holds one client's prepared statements. It needs no bound, since a projection has a fixed set.
type preparedSet struct {
	mu     sync.Mutex
	byText map[string]*sql.Stmt
}

func (s *preparedSet) find(text string) *sql.Stmt {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byText[text]
}

func (s *preparedSet) prepare(ctx context.Context, db *sql.DB, text string) (*sql.Stmt, error) {
	if known := s.find(text); known != nil {
		return known, nil
	}
	prepared, err := db.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if first := s.byText[text]; first != nil {
		return first, prepared.Close()
	}
	if s.byText == nil {
		s.byText = map[string]*sql.Stmt{}
	}
	s.byText[text] = prepared
	return prepared, nil
}

func (s *preparedSet) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, prepared := range s.byText {
		err = errors.Join(err, prepared.Close())
	}
	return err
}
