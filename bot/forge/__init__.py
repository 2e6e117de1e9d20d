"""The forges, on which changes are proposed and merged: GitHub, or a plain local repository."""
