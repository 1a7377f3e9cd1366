constexpr Node kNodes[] = {{-1,1,0}}; constexpr std::uint32_t kRoots[] = {0};
