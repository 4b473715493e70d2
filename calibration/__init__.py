"""Do the stated probabilities come true? Simulations that use only the public interface."""
