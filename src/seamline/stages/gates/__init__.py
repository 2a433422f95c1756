"""Gates: stages that reject generated audio which is not what was asked for."""
