from predecide.models.choosing.auto import Lifetimes as Lifetimes
