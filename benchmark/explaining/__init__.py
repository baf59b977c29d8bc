"""Why a conversation was lost, found by playing it again with parts taken out."""
